import { mkdtempSync } from "node:fs"
import { join } from "node:path"
import { Effect } from "effect"
import type { Answer } from "../../src/domain/approval.ts"
import type { Event } from "../../src/domain/events.ts"
import { Sessions } from "../../src/sessions/sessions.ts"
import { plant } from "../policy/support.ts"
import { ofType } from "../support/events.ts"
import { Sandbox } from "../support/sandbox.ts"
import { eventually } from "../support/wait.ts"

export const bash = (command: string) => ({ tool: "Bash", input: { command } })
export const write = (file_path: string, content = "x") => ({ tool: "Write", input: { file_path, content } })
export const read = (file_path: string) => ({ tool: "Read", input: { file_path } })

export const freshFolder = (files: Record<string, string> = {}) =>
  Sandbox.useSync(({ root }) => {
    const folder = mkdtempSync(join(root, "work-"))
    plant(folder, files)
    return folder
  })

export const statuses = (events: ReadonlyArray<Event>) => ofType(events, "tool.completed").map(({ status }) => status)
export const outputs = (events: ReadonlyArray<Event>) => ofType(events, "tool.completed").map(({ output }) => output)

/** Waits until exactly this many approvals are pending. */
export const pending = (id: string, count = 1) =>
  eventually(
    Sessions.use((sessions) => sessions.approvals(id)).pipe(Effect.filterOrFail((all) => all.length === count)),
  )

export const answerNext = Effect.fnUntraced(function* (id: string, answer: Answer) {
  const [approval] = yield* pending(id)
  yield* (yield* Sessions).answer(approval!.approvalId, answer)
  return approval!
})
