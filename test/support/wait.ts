import { Effect, Schedule } from "effect"

/** Tries a check until it stops throwing or failing. After 30 s, its last failure is the test's. */
export const eventually = <A, E = never, R = never>(check: Effect.Effect<A, E, R> | (() => A)) =>
  (Effect.isEffect(check) ? check : Effect.sync(check)).pipe(
    Effect.sandbox,
    Effect.retry({ schedule: Schedule.spaced("25 millis"), times: 1200 }),
    Effect.catch(Effect.failCause),
  )
