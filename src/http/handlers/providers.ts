import { HttpApiBuilder } from "effect/http-api"
import { Api } from "../../api/api.ts"
import { Providers } from "../../providers/registry.ts"
import { asItems, type Handlers } from "./common.ts"

export const ProvidersHandlers: Handlers<"providers", Providers> = HttpApiBuilder.group(Api, "providers", (handlers) =>
  Providers.useSync((providers) => handlers.handle("list", () => asItems(providers.list))),
)
