/** Short ways to have the real CLI call session tools. */
import { Effect } from "effect"
import type { Answer } from "../../../src/domain/approval.ts"
import type { Event } from "../../../src/domain/events.ts"
import { Sessions } from "../../../src/sessions/sessions.ts"
import { script, type Step } from "../../../src/testing/index.ts"
import { ofType } from "../../support/events.ts"
import { turn, waitFor } from "../../support/eyrie.ts"

export const use = (tool: string, input: object = {}) => ({ tool: `mcp__eyrie__${tool}`, input })

/** What each call gave, after its status unless that is `ok`. */
export const outputs = (events: ReadonlyArray<Event>) =>
  ofType(events, "tool.completed").map(({ status, output }) => (status === "ok" ? output : `${status}: ${output}`))

export const calls = (id: string, ...steps: ReadonlyArray<Step>) => Effect.map(turn(id, script(steps)), outputs)

/** Answers the approval of the call with this id, once it is raised. */
export const answering = (id: string, toolCallId: string, answer: Answer) =>
  Effect.tap(
    waitFor(id, "approval.requested", (asked) => asked.toolCallId === toolCallId),
    ({ approvalId }) => Sessions.use((sessions) => sessions.answer(approvalId, answer)),
  )
