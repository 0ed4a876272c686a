import { Effect } from "effect"
import { HttpRouter, HttpServerResponse } from "effect/http"
import { HttpApiBuilder, OpenApi } from "effect/http-api"
import { Api } from "../../api/api.ts"
import { Telemetry } from "../../telemetry/telemetry.ts"
import type { Handlers } from "./common.ts"

/** The page is one inline script, and may talk to this daemon alone. */
const REFERENCE_POLICY =
  "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-ancestors 'none'"

// Scalar is 5 MB of script, so it is loaded when somebody asks for the page.
const referencePage = Effect.gen(function* () {
  const Scalar = yield* Effect.promise(() => import("effect/http-api/HttpApiScalar"))
  const scalar = { withDefaultFonts: false, agent: { disabled: true }, showDeveloperTools: "never" }
  const routes = Scalar.layer(Api, { scalar })
  const page = yield* Effect.flatten(HttpRouter.toHttpEffect(routes))
  return HttpServerResponse.setHeader(page, "content-security-policy", REFERENCE_POLICY)
}).pipe(Effect.orDie)

export const SystemHandlers: Handlers<"system", Telemetry> = HttpApiBuilder.group(Api, "system", (handlers) =>
  handlers.handleAll({
    health: () => Effect.succeed({ status: "ok" }),
    metrics: () => Telemetry.use(({ metrics }) => metrics),
    openApi: () => Effect.sync(() => HttpServerResponse.jsonUnsafe(OpenApi.fromApi(Api))),
    reference: () => referencePage,
  }),
)
