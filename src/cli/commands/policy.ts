/** `eyrie policy` and `eyrie grants`: why a call would run or not, and what has been allowed for good. */
import { Effect } from "effect"
import { Command } from "effect/cli"
import { action, done, examples } from "../command.ts"
import { call, Daemon } from "../daemon/daemon.ts"
import { readObject } from "../files.ts"
import { findSessionId, pick } from "../find.ts"
import { argument, json, path, text } from "../flags.ts"
import { printList } from "../listing.ts"
import { anyGiven, given } from "../request.ts"
import { sessionFlags, settingFlags } from "../session-flags.ts"
import { ago, allowFlags, shortId } from "../terminal/format.ts"
import { printJson, stdout } from "../terminal/output.ts"
import { dim, green, red, yellow } from "../terminal/style.ts"

const DECISION_STYLES = { allow: green, modify: green, ask: yellow, block: red }

const { mode, provider, allow, deny, additionalDirectories, trustWorkspace } = settingFlags

const check = action(
  "check",
  "Explain what the policy would decide about a call, and run nothing",
  {
    tool: argument("tool", "The tool's name, as in Bash or Edit"),
    input: argument("input", "Its input as JSON; for Bash, the command will do"),
    settings: { cwd: sessionFlags.place.cwd, mode, provider, additionalDirectories, trustWorkspace },
    rules: { allow, deny },
    json,
  },
  Effect.fnUntraced(function* ({ tool, settings, rules, json, ...flags }) {
    const isCommand = tool.toLowerCase() === "bash" && !/^\s*\{\s*"/.test(flags.input)
    const input = isCommand ? { command: flags.input } : yield* readObject(flags.input)
    const request = { cwd: (yield* Daemon).cwd, tool, input, ...given({ ...settings, rules: anyGiven(rules) }) }
    const judgement = yield* call(({ policy }) => policy.check(request))
    if (json) return yield* printJson(judgement)
    yield* stdout.line(`${DECISION_STYLES[judgement.decision](judgement.decision)}: ${judgement.reason}`)
    if (judgement.rules.length > 0) yield* stdout.line(dim(`To let it through: ${allowFlags(judgement.rules)}`))
  }),
)

export const policy = Command.make("policy").pipe(
  Command.withDescription("Ask the tool policy"),
  Command.withSubcommands([check]),
  examples(
    ['eyrie policy check Bash "git status && npm test"', "Would this ask?"],
    [`eyrie policy check --mode safe Read '{"file_path": ".env"}'`, "Could a safe session read this?"],
  ),
)

const ls = action(
  "ls",
  "List grants",
  {
    session: text("session", "ID", "Only those given for this session"),
    workspace: path("workspace", "DIR", "Only those of this workspace"),
    json,
  },
  Effect.fnUntraced(function* ({ session, workspace, json }) {
    const sessionId = yield* findSessionId(session)
    yield* printList(
      call(({ policy }) => policy.grants({ sessionId, workspace })),
      {
        json,
        none: "No grants.",
        columns: {
          id: ({ id }) => shortId(id),
          for: (grant) => (grant.scope === "session" ? shortId(grant.sessionId ?? "") : grant.workspace),
          by: ({ actor }) => actor,
          given: ({ createdAt }, now) => ago(createdAt, now),
          rule: ({ rule }) => rule,
        },
      },
    )
  }),
)

const revoke = action(
  "revoke",
  "Have such calls ask again",
  { grant: argument("grant", "A grant's id, or its start") },
  Effect.fnUntraced(function* ({ grant }) {
    const { id, rule } = yield* pick("grant", grant, yield* call(({ policy }) => policy.grants()), ({ id }) => id)
    yield* call(({ policy }) => policy.revoke(id))
    yield* done(`Revoked ${rule}.`)
  }),
)

export const grants = Command.make("grants").pipe(
  Command.withDescription("List and revoke remembered approvals"),
  Command.withSubcommands([ls, revoke]),
)
