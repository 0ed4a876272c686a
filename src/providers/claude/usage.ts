/** A run's usage. Tokens are counted as each model call is seen; the cost so far is asked for after each. */
import type { Draft } from "../../domain/events.ts"
import { addUsage, noUsage, subtractUsage, totalTokens } from "../../domain/usage-sums.ts"
import type { Usage } from "../../domain/usage.ts"
import type { ApiUsage, LineOf } from "./wire.ts"

export interface Meter {
  /** What the results of this run have confirmed. */
  readonly confirmed: Usage
  /** The model calls seen since the last result. */
  readonly seen: Usage
  /** The last call, which later lines repeat or correct. */
  readonly lastCall: { readonly id: string; readonly usage: Usage } | undefined
  readonly context: { readonly tokens: number; readonly model: string | undefined } | undefined
  /** The CLI's running total, which carries over a resume. */
  readonly totalCostUsd: number
}

export const startMeter = (totalCostUsd: number): Meter => ({
  confirmed: noUsage,
  seen: noUsage,
  lastCall: undefined,
  context: undefined,
  totalCostUsd,
})

const fromApi = (usage: ApiUsage | null | undefined, known: Usage = noUsage): Usage => ({
  inputTokens: usage?.input_tokens ?? known.inputTokens,
  outputTokens: usage?.output_tokens ?? known.outputTokens,
  cacheReadTokens: usage?.cache_read_input_tokens ?? known.cacheReadTokens,
  cacheWriteTokens: usage?.cache_creation_input_tokens ?? known.cacheWriteTokens,
  costUsd: 0,
})

interface ModelCall {
  readonly id: string
  readonly usage: ApiUsage
  readonly model?: string | undefined
  /** Only the main agent's calls show how full its context is. */
  readonly isMain: boolean
}

export const countCall = (meter: Meter, call: ModelCall): Meter => {
  const known = meter.lastCall?.id === call.id ? meter.lastCall.usage : noUsage
  const usage = fromApi(call.usage, known)
  return {
    ...meter,
    seen: addUsage(meter.seen, subtractUsage(usage, known)),
    lastCall: { id: call.id, usage },
    context: call.isMain ? { tokens: totalTokens(usage), model: call.model ?? meter.context?.model } : meter.context,
  }
}

/** The answer to `get_session_cost` is text for people, with the running total rounded. A subscription's has no total. */
export const totalCostIn = (report: string | null | undefined): number | undefined => {
  const total = /^(?:Estimated|Total) cost:\s+\$([\d.]+)/.exec(report ?? "")?.[1]
  return total === undefined ? undefined : Number(total)
}

export const countCost = (meter: Meter, totalCostUsd: number): Meter => ({
  ...meter,
  seen: { ...meter.seen, costUsd: Math.max(0, totalCostUsd - meter.totalCostUsd) },
})

export const usageSoFar = ({ confirmed, seen, context }: Meter, window?: number): Draft<"usage.updated"> => ({
  type: "usage.updated",
  ...addUsage(confirmed, seen),
  ...(context && { context: { tokens: context.tokens, ...(window && { window }) } }),
})

/** Each model's own figures take in sub-agents and compaction. Without them, the running total gives the cost. */
const spentSinceLastResult = (meter: Meter, result: LineOf<"result">): Usage => {
  const models = Object.values(result.model_usage_since_last_result ?? {})
  if (models.length === 0) {
    const costUsd = Math.max(0, (result.total_cost_usd ?? 0) - meter.totalCostUsd)
    return { ...fromApi(result.usage), costUsd }
  }
  return models
    .map((model) => ({
      inputTokens: model.inputTokens ?? 0,
      outputTokens: model.outputTokens ?? 0,
      cacheReadTokens: model.cacheReadInputTokens ?? 0,
      cacheWriteTokens: model.cacheCreationInputTokens ?? 0,
      costUsd: model.costUSD ?? 0,
    }))
    .reduce(addUsage)
}

export const confirm = (meter: Meter, result: LineOf<"result">): readonly [Meter, Draft<"usage.updated">] => {
  const confirmed = addUsage(meter.confirmed, spentSinceLastResult(meter, result))
  const next = { ...meter, confirmed, seen: noUsage, totalCostUsd: result.total_cost_usd ?? meter.totalCostUsd }
  const models = Object.entries(result.model_usage_since_last_result ?? {})
  // A model's key may carry a suffix such as `[1m]`.
  const main = models.find(([name]) => name.startsWith(meter.context?.model ?? "")) ?? models[0]
  return [next, usageSoFar(next, main?.[1].contextWindow ?? undefined)]
}
