import type { Event } from "../domain/events.ts"

/** A committed event in the one encoding that the store and every reader share. */
export interface Entry {
  /** The event's `seq`; across sessions, its place in the whole log. */
  readonly position: number
  readonly json: string
  /** The event itself, while it is fresh from the commit. */
  readonly event?: Event
}

/** Entries that were committed or read together. Live readers all get the same array. */
export type Batch = ReadonlyArray<Entry>

/** The log holds only what `Event` describes, so an entry needs no second check. */
export const eventOf = (entry: Entry): Event => entry.event ?? JSON.parse(entry.json)
