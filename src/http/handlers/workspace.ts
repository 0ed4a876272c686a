import { Effect } from "effect"
import { HttpApiBuilder } from "effect/http-api"
import { Api } from "../../api/api.ts"
import { Skills } from "../../prompt/skills.ts"
import { Sessions } from "../../sessions/sessions.ts"
import { Changes } from "../../workspace/changes.ts"
import { findFiles } from "../../workspace/find-files.ts"
import type { GitServices } from "../../workspace/git.ts"
import { asItems, type Handlers } from "./common.ts"

export const WorkspaceHandlers: Handlers<"workspace", Sessions | Changes | Skills | GitServices> = HttpApiBuilder.group(
  Api,
  "workspace",
  Effect.fnUntraced(function* (handlers) {
    const sessions = yield* Sessions
    const changes = yield* Changes
    const skills = yield* Skills
    return handlers.handleAll({
      diff: ({ params, query }) =>
        Effect.flatMap(sessions.get(params.id), (session) => changes.patch(session, query.run)),
      revert: Effect.fnUntraced(function* ({ params }) {
        return { files: yield* changes.revert(yield* sessions.get(params.id), params.runId) }
      }),
      files: ({ params, query: { q = "", limit = 20 } }) =>
        asItems(Effect.flatMap(sessions.get(params.id), ({ cwd }) => findFiles(cwd, q, limit))),
      skills: ({ params }) => asItems(Effect.flatMap(sessions.get(params.id), skills.list)),
    })
  }),
)
