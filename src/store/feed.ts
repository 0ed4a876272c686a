/** Reading the event log: from the store, then live, with nothing missed and nothing twice. */
import { Context, type Effect, type Stream } from "effect"
import type { StoreError } from "../domain/errors.ts"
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

export interface FeedFilter {
  /** Default: from now on. */
  readonly after?: number | undefined
  readonly types?: ReadonlyArray<string> | undefined
  readonly label?: string | undefined
  readonly sessionId?: string | undefined
  readonly folder?: string | undefined
}

export class Feed extends Context.Service<
  Feed,
  {
    /** At most `limit` entries, and fewer when they are large. */
    readonly read: (sessionId: string, after: number, limit: number) => Effect.Effect<Batch, StoreError>
    /** Ends when the session is removed. */
    readonly follow: (sessionId: string, after: number) => Stream.Stream<Batch, StoreError>
    /** Every session's events, without deltas. */
    readonly followAll: (filter: FeedFilter) => Stream.Stream<Batch, StoreError>
  }
>()("eyrie/Feed") {}

/** The log holds only what `Event` describes, so an entry needs no second check. */
export const eventOf = (entry: Entry): Event => entry.event ?? JSON.parse(entry.json)
