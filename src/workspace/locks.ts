/** Mutual exclusion by key, within one process. */
import { Effect, RcMap, type Scope, Semaphore } from "effect"

/** Runs effects that have the same key one at a time. A key that nobody holds takes no memory. */
export type Locks = (
  key: string,
) => <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, Exclude<R, Scope.Scope>>

export const makeLocks: Effect.Effect<Locks, never, Scope.Scope> = Effect.map(
  RcMap.make<string, Semaphore.Semaphore, never, never>({ lookup: () => Semaphore.make(1) }),
  (locks) => (key) => (effect) =>
    Effect.scoped(Effect.flatMap(RcMap.get(locks, key), (lock) => lock.withPermit(effect))),
)
