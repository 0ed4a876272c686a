/** Checks what a reader of a session's events can rely on. */
import { isDeepStrictEqual } from "node:util"
import { Struct } from "effect"
import type { Event } from "../../domain/events.ts"
import { ofType } from "./events.ts"

type Events = ReadonlyArray<Event>

function* order(events: Events) {
  for (const [index, { seq }] of events.entries()) {
    if (seq <= (events[index - 1]?.seq ?? 0)) yield `seq ${seq} does not rise`
  }
}

function* runs(events: Events) {
  const seen = new Set<string>()
  let open: string | undefined
  for (const { type, runId, seq } of events) {
    if (type === "run.started") {
      if (open !== undefined) yield `the run at ${seq} overlaps another`
      if (runId === undefined || seen.has(runId)) yield `the run at ${seq} has no id of its own`
      else seen.add(runId)
      open = runId
    } else if (type === "run.completed" || runId !== undefined) {
      if (runId === undefined || runId !== open) yield `${type} at ${seq} is outside its run`
      if (type === "run.completed") open = undefined
    }
  }
  if (open !== undefined) yield "the last run never ended"
}

/** The message, tool call or approval that an event opens or closes. */
const subjectOf = (event: Event) => {
  switch (event.type) {
    case "message.delta":
    case "message.completed":
      return `message ${event.messageId}`
    case "tool.started":
    case "tool.completed":
      return `tool call ${event.toolCallId}`
    case "approval.requested":
    case "approval.resolved":
      return `approval ${event.approvalId}`
    default:
      return undefined
  }
}

function* closing(events: Events) {
  const open = new Map<string, Event>()
  const closed = new Set<string>()
  for (const event of events) {
    const subject = subjectOf(event)
    if (subject !== undefined) {
      if (closed.has(subject)) yield `${subject} goes on after its end`
      if (["message.delta", "tool.started", "approval.requested"].includes(event.type)) open.set(subject, event)
      else {
        if (!open.delete(subject) && event.type !== "message.completed") yield `${subject} ends but never began`
        closed.add(subject)
      }
    } else if (event.type === "run.completed") {
      for (const [name, opener] of open) {
        const mayOutlive = event.continues && opener.type === "approval.requested"
        if (opener.runId === event.runId && !mayOutlive) yield `${name} outlives its run`
      }
    }
  }
}

/** A late reader may lack a message's last deltas, but those that it has spell the start of the text. */
function* deltas(events: Events) {
  const streamed = new Map<string, string>()
  for (const { messageId, text } of ofType(events, "message.delta")) {
    streamed.set(messageId, (streamed.get(messageId) ?? "") + text)
  }
  for (const { messageId, text, ending } of ofType(events, "message.completed")) {
    const agrees = ending === "abandoned" || text.startsWith(streamed.get(messageId) ?? "")
    if (!agrees) yield `the deltas of message ${messageId} do not spell its text`
  }
}

function* inputs(events: Events) {
  const ends = [...ofType(events, "input.delivered"), ...ofType(events, "input.withdrawn")]
  for (const { inputId } of ofType(events, "input.accepted")) {
    const count = ends.filter((end) => end.inputId === inputId).length
    if (count !== 1) yield `input ${inputId} ends ${count} times`
  }
}

/** What a reader saw is in the log, and it missed nothing up to there. The log may lack deltas and `raw`. */
function* agreement(log: Events, seen: Events) {
  const lasting = (events: Events) =>
    events.filter((event) => event.type !== "message.delta").map((event) => Struct.omit(event, ["raw"]))
  const stored = lasting(log)
  const stray = lasting(seen).find((event, index) => !isDeepStrictEqual(event, stored[index]))
  if (stray) yield `the reader and the log part ways at ${stray.seq}`
  yield* order(seen)
  yield* deltas(seen)
}

/**
 * The guarantees that the log of a quiet session breaks: expect `[]`. `seen` is what one reader got from the first
 * event on, perhaps over several connections and restarts.
 */
export const brokenGuarantees = (log: Events, seen: Events = []): Array<string> => [
  ...order(log),
  ...runs(log),
  ...closing(log),
  ...deltas(log),
  ...inputs(log),
  ...agreement(log, seen),
]
