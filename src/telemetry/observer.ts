/** What metrics, logs and traces are all made from: a committed event, and what is known of its run. */
import type { Effect } from "effect"
import type { Event } from "../domain/events.ts"
import type { Usage } from "../domain/usage.ts"

export interface Run {
  /** Absent if the run began before this process did. */
  readonly startedAt?: string
  /** As it was before this event. */
  readonly usage: Usage
}

export type Observer = (event: Event, run: Run) => Effect.Effect<void>

export const secondsUntil = ({ startedAt }: Run, at: string): number | undefined =>
  startedAt === undefined ? undefined : (Date.parse(at) - Date.parse(startedAt)) / 1000
