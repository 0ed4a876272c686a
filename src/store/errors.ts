import { Effect } from "effect"
import { StoreError } from "../domain/errors.ts"

export const innermost = (error: unknown): string =>
  error instanceof Error ? (error.cause instanceof Error ? innermost(error.cause) : error.message) : String(error)

export const storeError = (cause: unknown): StoreError =>
  cause instanceof StoreError
    ? cause
    : new StoreError({ code: "store_failed", message: `Eyrie's store failed: ${innermost(cause)}` })

/** Callers can do the same about a failed query, a failed file and a row that does not decode: nothing but retry. */
export const orStoreError = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, StoreError, R> =>
  Effect.mapError(effect, storeError)
