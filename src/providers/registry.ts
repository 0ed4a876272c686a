/** The providers that sessions can name. */
import { Context, Effect, Layer } from "effect"
import { InvalidRequest } from "../domain/errors.ts"
import type { ProviderInfo } from "../domain/provider.ts"
import type { AgentProvider } from "../runner/contract.ts"
import type { RunnerServices } from "../runner/runner.ts"
import { claudeProvider } from "./claude/provider.ts"

export class Providers extends Context.Service<
  Providers,
  {
    readonly get: (id: string) => Effect.Effect<AgentProvider, InvalidRequest>
    readonly list: Effect.Effect<ReadonlyArray<ProviderInfo>>
  }
>()("eyrie/Providers") {
  static readonly layer: Layer.Layer<Providers, never, RunnerServices> = Layer.effect(
    Providers,
    Effect.gen(function* () {
      const providers = [yield* claudeProvider]
      const unknown = (id: string) =>
        new InvalidRequest({
          code: "unknown_provider",
          message: `There is no provider "${id}". There are: ${providers.map((known) => known.id).join(", ")}.`,
        })
      return {
        get: (id) => {
          const provider = providers.find((known) => known.id === id)
          return provider ? Effect.succeed(provider) : Effect.fail(unknown(id))
        },
        list: Effect.forEach(
          providers,
          ({ id, installation, capabilities }) => Effect.map(installation, (found) => ({ id, ...found, capabilities })),
          { concurrency: "unbounded" },
        ),
      }
    }),
  )
}
