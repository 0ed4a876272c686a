/** Reads a list of events. */
import type { Event } from "../../src/domain/events.ts"
import { said } from "../../src/testing/conformance/events.ts"
import type { FakeReport } from "../../src/testing/index.ts"

export { endings, ofType, said } from "../../src/testing/conformance/events.ts"

/** What the fake said for its last `{ report: true }` step. */
export const reportIn = (events: ReadonlyArray<Event>): FakeReport =>
  JSON.parse(said(events).findLast((text) => text.startsWith('{"pid"')) ?? "The fake made no report")
