import { Schema } from "effect"

/** `inputTokens` leaves out what was read from the cache or written to it, for every provider. */
export const Usage = Schema.Struct({
  inputTokens: Schema.Finite,
  outputTokens: Schema.Finite,
  cacheReadTokens: Schema.Finite,
  cacheWriteTokens: Schema.Finite,
  costUsd: Schema.Finite,
}).annotate({ identifier: "Usage" })
export type Usage = typeof Usage.Type

/** How full the model's context window was at its last call. */
export const ContextUse = Schema.Struct({ tokens: Schema.Finite, window: Schema.optionalKey(Schema.Finite) })
export type ContextUse = typeof ContextUse.Type
