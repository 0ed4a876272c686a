import { Context, Effect, Scope } from "effect"

export type WithServices<Services> = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
) => Effect.Effect<A, E, Exclude<R, Services>>

/** Captures a layer's services for its methods to use. Its scope is left out, or it would replace each caller's. */
export const captureServices = <Services>(): Effect.Effect<WithServices<Services>, never, Services> =>
  Effect.map(Effect.context<Services>(), (context) =>
    Effect.provideContext(Context.omit(Scope.Scope)(context) as Context.Context<Services>),
  )
