/** `run`, `chat` and `acp`, the ways to talk to an agent. */
import { Effect } from "effect"
import { Command, Flag } from "effect/cli"
import { Delivery } from "../../domain/input.ts"
import { action, examples } from "../command.ts"
import { Daemon } from "../daemon/daemon.ts"
import { amount, choice, demo, on, optionalArgument, paths, text } from "../flags.ts"
import { lazily } from "../outcome.ts"
import { sessionFlags, settingFlags, settingsOf } from "../session-flags.ts"

const runFlags = {
  prompt: optionalArgument("prompt", "What to ask; - reads it from stdin"),
  session: Flag.withAlias(text("session", "ID", "Go on with this session"), "s"),
  attach: paths("attach", "FILE", "Send a file with the prompt"),
  command: text("command", "NAME", "Run one of the agent's slash commands, with the prompt as its arguments"),
  outputSchema: text("output-schema", "FILE|JSON", "Print only a JSON value that fits this JSON Schema"),
  delivery: choice("delivery", Delivery.literals, "What to do if the session is busy: queue by default"),
  timeout: amount("timeout", "SECONDS", "Interrupt the turn and fail after this long"),
  json: on("json", "Print one event a line"),
  demo,
  ...sessionFlags,
}
export type RunFlags = Command.Command.Config.Infer<typeof runFlags>

export const run = Command.make("run", runFlags, (flags) =>
  lazily(
    () => import("../conversation/run.ts"),
    ({ run }) => run(flags),
  ),
).pipe(
  Command.withDescription("Send one prompt, and stream the answer to its end"),
  examples(
    ['eyrie run "Why does the build fail?"', "Ask about this folder"],
    ["eyrie run -c --mode accept-edits --allow 'Bash(npm test:*)' \"Fix it\"", "Go on, with more rights"],
    ["git diff | eyrie run - --mode safe --output-schema review.json", "Get a JSON value, and change nothing"],
    ["eyrie run -s 3f9a --command compact", "Run a slash command in a session"],
  ),
)

const chatFlags = {
  session: optionalArgument("session", "A session to come back to: its id, or the start of it"),
  demo,
  ...sessionFlags,
}
export type ChatFlags = Command.Command.Config.Infer<typeof chatFlags>

export const chat = Command.make("chat", chatFlags, (flags) =>
  lazily(
    () => import("../conversation/chat.ts"),
    ({ chat }) => chat(flags),
  ),
).pipe(
  Command.withDescription("Talk to an agent in the terminal"),
  examples(
    ["eyrie chat --worktree", "Start a session on a branch of its own"],
    ["eyrie chat 3f9a", "Come back to a session"],
    ["eyrie chat --demo", "Try it with no key and no network"],
  ),
)

export const acp = action(
  "acp",
  "Be an editor's agent, over the Agent Client Protocol on stdio",
  settingFlags,
  Effect.fnUntraced(function* (flags) {
    const { serveAcp } = yield* Effect.promise(() => import("../../acp/agent.ts"))
    yield* serveAcp({
      eyrie: (yield* Daemon).client,
      settings: settingsOf(flags),
      input: process.stdin,
      output: process.stdout,
    })
  }),
).pipe(examples(["eyrie acp --mode accept-edits", "The flags apply to the sessions that the editor makes"]))
