/**
 * Keeps track of the messages, tool calls and tasks that an agent has opened, so that each is closed even when the agent
 * never does it. For each, the ledger holds the event that would close it now.
 */
import type { Draft } from "../domain/events.ts"
import type { Activity } from "./contract.ts"

type Closer = Draft<"message.completed" | "tool.completed" | "task.updated">

export interface Ledger {
  readonly open: ReadonlyMap<string, Closer>
  /** What the ledger last closed by itself. The agent may yet send its own ending, which would be a second one. */
  readonly closed: ReadonlySet<string>
}

export const emptyLedger: Ledger = { open: new Map(), closed: new Set() }

const keyOf = (event: Activity): string | undefined => {
  if (event.type === "task.updated") return `task ${event.taskId}`
  if ("messageId" in event) return `message ${event.messageId}`
  return "toolCallId" in event ? `tool ${event.toolCallId}` : undefined
}

const closerOf = (event: Activity, previous: Closer | undefined): Closer | undefined => {
  switch (event.type) {
    case "message.delta": {
      if (previous?.type === "message.completed") return { ...previous, text: previous.text + event.text }
      const { raw: _raw, ...message } = event
      return { ...message, type: "message.completed", ending: "interrupted" }
    }
    case "tool.started": {
      const { raw: _raw, name: _name, input: _input, ...call } = event
      return { ...call, type: "tool.completed", status: "cancelled", output: "" }
    }
    case "task.updated": {
      const { raw: _raw, ...task } = event
      return task.status === "running" ? { ...task, status: "stopped" } : undefined
    }
    default:
      return undefined
  }
}

/** Closes what `which` selects: the newest first, so that a sub-agent's calls end before the call that started it. */
export const close = (
  ledger: Ledger,
  which: (closer: Closer) => boolean,
): readonly [Ledger, ReadonlyArray<Activity>] => {
  const closing = [...ledger.open].filter(([, closer]) => which(closer)).toReversed()
  if (closing.length === 0) return [ledger, []]
  const closed = new Set(closing.map(([key]) => key))
  const open = new Map([...ledger.open].filter(([key]) => !closed.has(key)))
  return [{ open, closed }, closing.map(([, closer]) => closer)]
}

/** Enters an event, and gives the events to pass on in its place. */
export const enter = (ledger: Ledger, event: Activity): readonly [Ledger, ReadonlyArray<Activity>] => {
  const key = keyOf(event)
  if (key === undefined) return [ledger, [event]]
  const previous = ledger.open.get(key)
  const closer = closerOf(event, previous)
  if (closer === undefined && previous === undefined && ledger.closed.has(key)) return [ledger, []]
  const open = new Map(ledger.open)
  if (closer === undefined) open.delete(key)
  else open.set(key, closer)
  const entered = { open, closed: ledger.closed }
  if (event.type === "task.updated" && closer === undefined) {
    const [after, leftOpen] = close(entered, ({ taskId }) => taskId === event.taskId)
    return [after, [...leftOpen, event]]
  }
  // An abandoned message keeps the text that readers saw, so that they know what to drop.
  const abandoned = event.type === "message.completed" && event.ending === "abandoned"
  return [entered, [abandoned && previous?.type === "message.completed" ? { ...event, text: previous.text } : event]]
}

export const hasOpenCall = (ledger: Ledger): boolean =>
  [...ledger.open.values()].some((closer) => closer.type === "tool.completed" && closer.taskId === undefined)
