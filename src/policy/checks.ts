/** An embedding program's own checks, before and after each tool call. */
import { Context, Effect, Layer, type Schema } from "effect"
import type { ToolCall } from "../domain/tool.ts"
import type { Subject } from "./places.ts"

/** A check can tighten the policy but not loosen it: a changed input is judged like any other. */
export type Objection =
  | { readonly decision: "block" | "ask"; readonly reason: string }
  | { readonly decision: "modify"; readonly reason: string; readonly input: Schema.JsonObject }

export interface ToolOutcome {
  readonly status: "ok" | "error" | "denied" | "cancelled"
  readonly output: string
}

export interface ToolCheck {
  /** Gives nothing to leave the call to the policy. If it fails or takes too long, the call is blocked. */
  readonly before?: (call: ToolCall, session: Subject) => Effect.Effect<Objection | undefined, unknown>
  /** A failure is logged, for the tool has already run. */
  readonly after?: (call: ToolCall, outcome: ToolOutcome, session: Subject) => Effect.Effect<void, unknown>
}

export const ToolChecks: Context.Reference<ReadonlyArray<ToolCheck>> = Context.Reference("eyrie/ToolChecks", {
  defaultValue: (): ReadonlyArray<ToolCheck> => [],
})

/** Provide it to `Eyrie.layer`. The checks run in this order, after those of a layer that is provided to this one. */
export const toolChecksLayer = (...checks: ReadonlyArray<ToolCheck>): Layer.Layer<never> =>
  Layer.effect(
    ToolChecks,
    Effect.map(Effect.service(ToolChecks), (earlier) => [...earlier, ...checks]),
  )
