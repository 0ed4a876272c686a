/** Reads a list of events. */
import type { Event, EventOf, EventType } from "../../domain/events.ts"

export const ofType = <Type extends EventType>(events: ReadonlyArray<Event>, type: Type): Array<EventOf<Type>> =>
  events.filter((event): event is EventOf<Type> => event.type === type)

/** The texts of the assistant's completed messages. */
export const said = (events: ReadonlyArray<Event>): Array<string> =>
  ofType(events, "message.completed")
    .filter((message) => message.channel === "assistant")
    .map((message) => message.text)

/** How each run ended: its status, and for a failure `failed: kind/code`. */
export const endings = (events: ReadonlyArray<Event>): Array<string> =>
  ofType(events, "run.completed").map(({ status, error }) =>
    error ? `${status}: ${error.kind}/${error.code}` : status,
  )
