/** `Sessions`, for the actors that it is itself built on. It is there by the time that any actor runs. */
import { Context, Deferred, type Effect, Layer } from "effect"
import type { Sessions } from "./sessions.ts"

export class Peers extends Context.Service<
  Peers,
  {
    readonly sessions: Effect.Effect<Sessions["Service"]>
    readonly introduce: (sessions: Sessions["Service"]) => Effect.Effect<unknown>
  }
>()("eyrie/Peers") {
  static readonly layer: Layer.Layer<Peers> = Layer.sync(Peers, () => {
    const service = Deferred.makeUnsafe<Sessions["Service"]>()
    return { sessions: Deferred.await(service), introduce: (sessions) => Deferred.succeed(service, sessions) }
  })
}
