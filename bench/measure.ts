/** What a scenario is, and how one of its operations is timed. */
import { monitorEventLoopDelay } from "node:perf_hooks"
import { Duration, Effect, type Layer, type Scope } from "effect"
import type { SandboxOptions } from "../test/support/sandbox.ts"
import type { testServer } from "../test/http/server.ts"

type World = Layer.Success<ReturnType<typeof testServer>> | Scope.Scope

/** It fails if what it got is wrong, so that no refusal is ever timed. */
export type Operation = Effect.Effect<unknown, unknown, World>

export type Interface = "Layer" | "HTTP" | "client" | "CLI" | "ACP"

/** What is timed, and through which interfaces. */
export type Operations = Record<string, Partial<Record<Interface, Operation>>>

export interface Scenario {
  readonly name: string
  /** The size at scale 1, in words. */
  readonly usual: string
  readonly claude?: SandboxOptions["claude"]
  /** Fills a new data folder. This is not timed. */
  readonly prepare: (scale: number) => Effect.Effect<Operations, unknown, World>
}

const MOST_ROUNDS = 15
const BUDGET_MILLIS = 600

export const millisOf = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<number, E, R> =>
  Effect.map(Effect.timed(effect), ([duration]) => Duration.toMillis(duration))

export const quantile = (values: ReadonlyArray<number>, share: number): number =>
  values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))] ?? NaN

/** The median after one round to warm up, and the longest time for which the event loop could do nothing else. */
export const measure = Effect.fnUntraced(function* (operation: Operation) {
  const round = millisOf(Effect.scoped(operation))
  yield* round
  const delay = monitorEventLoopDelay({ resolution: 1 })
  const times: Array<number> = []
  // The monitor sees a stall only between two of its ticks.
  const tick = Effect.sleep("3 millis")
  delay.enable()
  for (let spent = 0; spent < BUDGET_MILLIS && times.length < MOST_ROUNDS; spent += times.at(-1) ?? 0) {
    times.push(yield* Effect.andThen(tick, round))
  }
  yield* tick
  delay.disable()
  return { millis: quantile(times, 0.5), stall: delay.max / 1e6 }
})
