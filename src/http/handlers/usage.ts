import { Effect } from "effect"
import { HttpApiBuilder } from "effect/http-api"
import { Api } from "../../api/api.ts"
import type { Sessions } from "../../sessions/sessions.ts"
import { Spending } from "../../store/spending.ts"
import { confine } from "../caller.ts"
import type { Handlers } from "./common.ts"

export const UsageHandlers: Handlers<"usage", Spending | Sessions> = HttpApiBuilder.group(Api, "usage", (handlers) =>
  Spending.useSync((spending) =>
    handlers.handle("report", ({ query }) => Effect.flatMap(confine(query), spending.report)),
  ),
)
