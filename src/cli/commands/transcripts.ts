/** The `eyrie sessions` commands that read conversations, and take them out and in. */
import { resolve } from "node:path"
import { Effect } from "effect"
import { Argument } from "effect/cli"
import { ExportFormat } from "../../domain/transcript.ts"
import { action } from "../command.ts"
import { call, paged } from "../daemon/daemon.ts"
import { findSession, findSessionId } from "../find.ts"
import { argument, choice, json, path, sessionId, text } from "../flags.ts"
import { limitFlags, printPages } from "../listing.ts"
import { given } from "../request.ts"
import { settingFlags, settingsOf } from "../session-flags.ts"
import { ago, shortId } from "../terminal/format.ts"
import { printFile, printJson, stdout } from "../terminal/output.ts"

export const messages = action(
  "messages",
  "List a session's messages, newest first, with the ids that fork takes",
  { session: sessionId, ...limitFlags, json },
  Effect.fnUntraced(function* ({ session, ...flags }) {
    const { id } = yield* findSession(session)
    yield* printPages(
      paged(({ sessions }, cursor?: number) => sessions.messages(id, { order: "newest", cursor })),
      {
        ...flags,
        none: "No messages.",
        columns: {
          id: ({ messageId }) => messageId,
          from: (message) => (message.role === "tool" ? message.name : message.role),
          text: ({ text }) => text,
        },
      },
    )
  }),
)

export const search = action(
  "search",
  "Find words in conversations",
  {
    words: Argument.atLeast(argument("words", "A message must hold them all"), 1),
    session: text("session", "ID", "Only in this session"),
    label: text("label", "LABEL", "Only in sessions with this label"),
    ...limitFlags,
    json,
  },
  Effect.fnUntraced(function* ({ words, session, label, ...flags }) {
    const query = { q: words.join(" "), sessionId: yield* findSessionId(session), label }
    yield* printPages(
      paged(({ sessions }, cursor?: number) => sessions.search({ ...query, cursor })),
      {
        ...flags,
        none: "Nothing was found.",
        columns: {
          session: ({ sessionId }) => shortId(sessionId),
          when: ({ at }, now) => ago(at, now),
          from: ({ role }) => role,
          text: ({ snippet }) => snippet,
        },
      },
    )
  }),
)

export const exportSession = action(
  "export",
  "Print a conversation as Markdown or JSON Lines",
  { session: sessionId, format: choice("format", ExportFormat.literals, "markdown by default") },
  Effect.fnUntraced(function* ({ session, format }) {
    const { id } = yield* findSession(session)
    yield* printFile(yield* call(async ({ sessions }) => (await sessions.export(id, format)).arrayBuffer()))
  }),
)

export const importSession = action(
  "import",
  "Adopt a conversation that was begun in Claude Code, and print the new session's id",
  {
    source: argument("source", "Claude Code's id for it, or its .jsonl file"),
    cwd: path("cwd", "DIR", "The workspace: by default, the one that it began in"),
    settings: settingFlags,
    json,
  },
  Effect.fnUntraced(function* ({ cwd, settings, json, ...flags }) {
    const source = /[./]/.test(flags.source) ? resolve(flags.source) : flags.source
    const session = yield* call(({ sessions }) =>
      sessions.import({ source, ...given({ cwd }), ...settingsOf(settings) }),
    )
    yield* json ? printJson(session) : stdout.line(session.id)
  }),
)
