import { Effect } from "effect"
import { HttpApiBuilder } from "effect/http-api"
import { Api } from "../../api/api.ts"
import { Skills } from "../../prompt/skills.ts"
import { Sessions } from "../../sessions/sessions.ts"
import { Changes } from "../../workspace/changes.ts"
import { asItems, type Handlers } from "./common.ts"

export const WorkspaceHandlers: Handlers<"workspace", Sessions | Changes | Skills> = HttpApiBuilder.group(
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
      skills: ({ params }) => asItems(Effect.flatMap(sessions.get(params.id), skills.list)),
    })
  }),
)
