/** Reads a list of events. */
import type { Event, EventOf, EventType } from "../../src/domain/events.ts"
import type { FakeReport } from "../../src/testing/index.ts"

export const ofType = <Type extends EventType>(events: ReadonlyArray<Event>, type: Type) =>
  events.filter((event): event is EventOf<Type> => event.type === type)

/** The texts of the assistant's completed messages. */
export const said = (events: ReadonlyArray<Event>) =>
  ofType(events, "message.completed")
    .filter((message) => message.channel === "assistant")
    .map((message) => message.text)

/** How each run ended: its status, and for a failure `failed: kind/code`. */
export const endings = (events: ReadonlyArray<Event>) =>
  ofType(events, "run.completed").map(({ status, error }) =>
    error ? `${status}: ${error.kind}/${error.code}` : status,
  )

/** What the fake said for its last `{ report: true }` step. */
export const reportIn = (events: ReadonlyArray<Event>): FakeReport =>
  JSON.parse(said(events).findLast((text) => text.startsWith('{"pid"')) ?? "The fake made no report")
