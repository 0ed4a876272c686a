import { HttpApiEndpoint, HttpApiGroup } from "effect/http-api"
import { ProviderInfo } from "../domain/provider.ts"
import { needs } from "./access.ts"
import { Items } from "./common.ts"

export class ProvidersApi extends HttpApiGroup.make("providers").add(
  HttpApiEndpoint.get("list", "/v1/providers", {
    success: Items(ProviderInfo),
  }).annotateMerge(needs("read", "List the agents, whether each is installed, and what it can do")),
) {}
