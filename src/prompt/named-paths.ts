/** Paths that a caller names. They get the judgement that the agent's own reading of them would get. */
import { resolve } from "node:path"
import { Effect } from "effect"
import { Forbidden, InvalidRequest } from "../domain/errors.ts"
import type { Session } from "../domain/session.ts"
import { Settings } from "../domain/settings.ts"
import { expandHome } from "../policy/places.ts"
import { Policy } from "../policy/policy.ts"

export const absolutePath = (session: Session, path: string): Effect.Effect<string, never, Settings> =>
  Settings.useSync(({ home }) => resolve(session.cwd, expandHome(path, home)))

/**
 * A mention only names its path, and the agent asks a person when it comes to read it. What is `inlined` is read at
 * once, with nobody to ask, so there `ask` means no: the right to send inputs is not the right to approve.
 */
export const permitPath: (
  session: Session,
  path: string,
  use: "inlined" | "file" | "folder",
) => Effect.Effect<void, Forbidden, Policy> = Effect.fnUntraced(function* (session, path, use) {
  const { decision, reason } = yield* (yield* Policy).judge(
    // Attached images have a guard of their own.
    { ...session, shrinksImages: true },
    {
      name: "Read",
      input: { file_path: path },
      action: { kind: "read", paths: [path], depth: use === "folder" ? "names" : "file" },
    },
  )
  if (decision === "allow" || (use !== "inlined" && decision !== "block")) return
  const advice = use === "inlined" ? " To show it to the agent all the same, attach its bytes as {name, data}." : ""
  const message = `This session may not read ${JSON.stringify(path)} unasked. ${reason}${advice}`
  return yield* new Forbidden({ code: "path_not_allowed", message })
})

const MAX_REFERENCES = 200
/** An `@` that starts a word, and the word if it is one that every agent reads in the same way. */
const REFERENCE = /(?<!\w)@(?=\S)(?:([\p{L}\p{N}_./~-]{1,1024})[,;:!?)]*(?!\S))?/gu

/** In a command, unlike in text, an agent puts the file of each `@path` in the prompt, without a tool call. */
export const permitArguments: (
  session: Session,
  args: string,
) => Effect.Effect<void, Forbidden | InvalidRequest, Policy | Settings> = Effect.fnUntraced(function* (session, args) {
  let count = 0
  for (const [, word] of args.matchAll(REFERENCE)) {
    if (word === undefined || ++count > MAX_REFERENCES) {
      const message = `In a command, each @word is a path. It may hold only letters, digits and _./~-, and there may be ${MAX_REFERENCES}.`
      return yield* new InvalidRequest({ code: "invalid_input", message })
    }
    // An agent may take the word's last marks for punctuation.
    for (const path of new Set([word, /^.*\w/.exec(word)?.[0] ?? word]))
      yield* permitPath(session, yield* absolutePath(session, path), "inlined")
  }
})
