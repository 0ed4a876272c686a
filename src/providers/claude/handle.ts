import { Option, Schema } from "effect"
import { PlanStep } from "../../domain/events.ts"
import type { ResumeHandle } from "../../runner/contract.ts"

/** What it takes to go on with a Claude conversation. A resumed process repeats neither its cost nor its task list. */
export const ClaudeHandle = Schema.Struct({
  sessionId: Schema.String,
  totalCostUsd: Schema.optionalKey(Schema.Finite),
  plan: Schema.optionalKey(Schema.Array(PlanStep)),
})
export type ClaudeHandle = typeof ClaudeHandle.Type

export const readHandle = (handle: ResumeHandle | undefined): ClaudeHandle | undefined =>
  Option.getOrUndefined(Schema.decodeUnknownOption(ClaudeHandle)(handle))
