/** Paths that a caller names. They get the judgement that the agent's own reading of them would get. */
import { resolve } from "node:path"
import { Effect } from "effect"
import { Forbidden } from "../domain/errors.ts"
import type { Session } from "../domain/session.ts"
import { Settings } from "../domain/settings.ts"
import { expandHome } from "../policy/places.ts"
import { Policy } from "../policy/policy.ts"

export const absolutePath = (session: Session, path: string): Effect.Effect<string, never, Settings> =>
  Settings.useSync(({ home }) => resolve(session.cwd, expandHome(path, home)))

/**
 * A mention only names its path, and the agent asks a person when it comes to read it. An attachment is read at once,
 * with nobody to ask, so there `ask` means no: the right to send inputs is not the right to approve.
 */
export const permitPath: (
  session: Session,
  path: string,
  use: "attachment" | "file" | "folder",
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
  if (decision === "allow" || (use !== "attachment" && decision !== "block")) return
  const advice = use === "attachment" ? " To attach it all the same, send its bytes as {name, data}." : ""
  const message = `This session may not read ${JSON.stringify(path)} unasked. ${reason}${advice}`
  return yield* new Forbidden({ code: "path_not_allowed", message })
})
