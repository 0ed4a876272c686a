import { Effect } from "effect"
import { HttpApiBuilder } from "effect/http-api"
import { Api } from "../../api/api.ts"
import { Sessions } from "../../sessions/sessions.ts"
import { asItems, type Handlers } from "./common.ts"

export const InputsHandlers: Handlers<"inputs", Sessions> = HttpApiBuilder.group(Api, "inputs", (handlers) =>
  Sessions.useSync((sessions) =>
    handlers.handleAll({
      submit: Effect.fnUntraced(function* ({ params, query, headers, payload }) {
        const accepted = yield* sessions.submit(params.id, payload, { idempotencyKey: headers["idempotency-key"] })
        return query.wait ? yield* sessions.result(params.id, accepted.inputId) : accepted
      }),
      queued: ({ params }) => asItems(sessions.queued(params.id)),
      withdraw: ({ params }) => sessions.withdraw(params.id, params.inputId),
      result: ({ params }) => sessions.result(params.id, params.inputId),
    }),
  ),
)
