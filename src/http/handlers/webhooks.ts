import { HttpApiBuilder } from "effect/http-api"
import { Api } from "../../api/api.ts"
import { Webhooks } from "../../webhooks/webhooks.ts"
import { asItems, type Handlers } from "./common.ts"

export const WebhooksHandlers: Handlers<"webhooks", Webhooks> = HttpApiBuilder.group(Api, "webhooks", (handlers) =>
  Webhooks.useSync((webhooks) =>
    handlers.handleAll({
      add: ({ payload }) => webhooks.add(payload),
      list: () => asItems(webhooks.list),
      remove: ({ params }) => webhooks.remove(params.id),
    }),
  ),
)
