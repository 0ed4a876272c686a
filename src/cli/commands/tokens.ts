/** `eyrie tokens`: credentials for programs and people who should not have the admin's. */
import { Effect } from "effect"
import { Command, Flag } from "effect/cli"
import { TokenScope } from "../../domain/token.ts"
import { action, done, examples } from "../command.ts"
import { call } from "../daemon/daemon.ts"
import { findSessionId, pick } from "../find.ts"
import { argument, json, path, text } from "../flags.ts"
import { printList } from "../listing.ts"
import { given } from "../request.ts"
import { ago, shortId } from "../terminal/format.ts"
import { printJson, stdout } from "../terminal/output.ts"

const create = action(
  "create",
  "Make a token, and print its secret, once",
  {
    name: argument("name", "Who it is for; recorded with the approvals that it answers"),
    scopes: Flag.Literals("scope", TokenScope.literals).pipe(
      Flag.withDescription("What it may do: read by default (repeatable)"),
      Flag.atLeast(0),
    ),
    session: text("session", "ID", "Confine it to one session"),
    folder: path("folder", "DIR", "Confine it to the sessions of a folder"),
    json,
  },
  Effect.fnUntraced(function* ({ name, scopes: [scope = "read", ...more], session, folder, json }) {
    const limits = given({ sessionId: yield* findSessionId(session), folder })
    const token = yield* call(({ tokens }) => tokens.create({ name, scopes: [scope, ...more], ...limits }))
    if (json) return yield* printJson(token)
    yield* stdout.line(token.secret)
    yield* done(`This is the secret of ${shortId(token.id)} (${token.scopes.join(", ")}). It is not shown again.`)
  }),
)

const all = call(({ tokens }) => tokens.list())

const ls = action("ls", "List tokens", { json }, ({ json }) =>
  printList(all, {
    json,
    none: "No tokens but the admin's.",
    columns: {
      id: ({ id }) => shortId(id),
      name: ({ name }) => name,
      scopes: ({ scopes }) => scopes.join(","),
      created: ({ createdAt }, now) => ago(createdAt, now),
      "confined to": ({ sessionId, folder }) => sessionId ?? folder,
    },
  }),
)

const revoke = action(
  "revoke",
  "Make a token useless at once",
  { token: argument("token", "A token's id, or its start") },
  Effect.fnUntraced(function* ({ token }) {
    const { id, name } = yield* pick("token", token, yield* all, ({ id }) => id)
    yield* call(({ tokens }) => tokens.revoke(id))
    yield* done(`Revoked ${name}.`)
  }),
)

export const tokens = Command.make("tokens").pipe(
  Command.withDescription("Make and revoke scoped tokens"),
  Command.withSubcommands([create, ls, revoke]),
  examples(["eyrie tokens create ci --scope drive --folder .", "For a job that starts turns in this folder"]),
)
