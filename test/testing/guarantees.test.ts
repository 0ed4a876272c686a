/** Many tests lean on the checker, so it must be seen to fail. */
import { expect, it } from "vitest"
import type { Draft, Event } from "../../src/domain/events.ts"
import { brokenGuarantees } from "../support/guarantees.ts"

const message = { runId: "r", messageId: "m", channel: "assistant" } as const
const drafts: Array<Draft> = [
  { type: "input.accepted", inputId: "i", text: "Go", delivery: "queue" },
  { type: "input.delivered", inputId: "i" },
  { type: "run.started", runId: "r", inputIds: ["i"], providerSessionId: null, origin: "input" },
  { type: "message.delta", ...message, text: "a" },
  { type: "message.delta", ...message, text: "b" },
  { type: "message.completed", ...message, text: "ab" },
  { type: "tool.started", runId: "r", toolCallId: "t", name: "Bash", input: {} },
  { type: "tool.completed", runId: "r", toolCallId: "t", status: "ok", output: "" },
  { type: "run.completed", runId: "r", status: "completed" },
]
const log = drafts.map((draft, index): Event => ({ ...draft, seq: index + 1, sessionId: "s", at: "" }))
const without = (seq: number) => log.filter((event) => event.seq !== seq)

it("a sound log breaks no guarantee", () => expect(brokenGuarantees(log, log)).toEqual([]))

it.each([
  [2, "input i ends 0 times"],
  [3, "run.completed at 9 is outside its run"],
  [4, "the deltas of message m do not spell its text"],
  [6, "message m outlives its run"],
  [7, "tool call t ends but never began"],
  [9, "the last run never ended"],
])("a log without event %i is faulted: %s", (seq, fault) => expect(brokenGuarantees(without(seq))).toContain(fault))

it("a reader that missed an event, or got one twice, is faulted", () => {
  expect(brokenGuarantees(log, without(7))).toEqual(["the reader and the log part ways at 8"])
  expect(brokenGuarantees(log, [...log.slice(0, 4), ...log.slice(3)])).toContain("seq 4 does not rise")
})
