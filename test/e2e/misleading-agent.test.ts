/** Output that is easy to misread, and approvals that are easy to lose: the fake CLI, through the whole service. */
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { Sessions } from "../../src/sessions/sessions.ts"
import { fakeScript, fakeStartup, type FakeStep, resumeNotFound } from "../../src/testing/index.ts"
import { endings, ofType, reportIn, said } from "../support/events.ts"
import { logOf, newSession, play, submit, testEyrie, turn, waitFor } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { eventually } from "../support/wait.ts"

const pending = (id: string, count: number) =>
  eventually(
    Effect.tap(
      Sessions.use((sessions) => sessions.approvals(id)),
      (approvals) => Effect.sync(() => expect(approvals).toHaveLength(count)),
    ),
  )

layer(testEyrie({ claude: "fake" }), { excludeTestServices: true })("Sessions", (it) => {
  it.effect("fails a run whose error is dressed as a success", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const result = { subtype: "success", is_error: true, api_error_status: 400, result: "Bad tool schema" }
      expect(ofType(yield* play(id, { result }), "run.completed")).toMatchObject([
        { status: "failed", error: { message: expect.stringMatching(/Bad tool schema.*400/) } },
      ])
    }),
  )

  it.effect("takes an error result for a cancellation after an interrupt, and for a failure without one", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const result = { subtype: "error_during_execution", is_error: true, terminal_reason: null, errors: ["Aborted"] }
      yield* submit(id, fakeScript([{ report: true }, { say: "Hmm", thinking: true, stall: true }, { result }]))
      yield* waitFor(id, "message.delta", (delta) => delta.channel === "reasoning")
      yield* Sessions.use((sessions) => sessions.interrupt(id))
      const interrupted = yield* logOf(id)
      expect([endings(interrupted), ofType(interrupted, "notice")]).toEqual([["cancelled"], []])

      const failed = yield* play(id, { report: true }, { result })
      expect(endings(failed)).toEqual(["failed: runtime/agent_error"])
      expect(reportIn(failed).pid).toBe(reportIn(interrupted).pid)
    }),
  )

  it.effect("logs background work between turns as a run of its own", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const notification = { type: "system", subtype: "task_notification", task_id: "b1", status: "completed" }
      const later: Array<FakeStep> = [{ line: notification }, { unprompted: true }, { say: "It finished" }]
      expect(said(yield* play(id, { say: "Started" }, { result: {} }, ...later))).toEqual(["Started"])
      const { runId } = yield* waitFor(id, "message.completed", (message) => message.text === "It finished")
      expect(yield* waitFor(id, "run.started", (run) => run.runId === runId)).toMatchObject({
        origin: "background",
        inputIds: [],
      })
      expect(yield* waitFor(id, "task.updated")).toMatchObject({ taskId: "b1", status: "completed" })

      expect(said(yield* turn(id, "next"))).toEqual(["ok: next"])
      expect(brokenGuarantees(yield* logOf(id))).toEqual([])
    }),
  )

  it.effect("counts each dollar of a running total once, also across a resume", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const total = (total_cost_usd: number) => ({ result: { total_cost_usd, model_usage_since_last_result: null } })
      const turns = [[total(0.1)], [total(0.25)], [total(0.3), { exit: 0 }], [total(0.35)]]
      const runs = yield* Effect.forEach(turns, (steps) => play(id, ...steps))
      expect(runs.map((events) => ofType(events, "usage.updated").at(-1)?.costUsd)).toEqual([0.1, 0.15, 0.05, 0.05])
      expect((yield* Sessions.use((sessions) => sessions.get(id))).usage.costUsd).toBe(0.35)
    }),
  )

  it.effect("starts afresh, with what was said so far, when the conversation to resume is gone", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession({ env: fakeStartup({ resume: resumeNotFound }) })
      yield* turn(id, "The bird is an osprey")
      yield* play(id, { exit: 1 })
      const recovered = yield* play(id, { report: true })
      const { args, prompt } = reportIn(recovered)
      expect(args).not.toContain("--resume")
      expect(prompt.join("\n")).toContain("ok: The bird is an osprey")
      expect(ofType(recovered, "run.completed")).toMatchObject([
        { status: "cancelled", reason: "resume_failed", continues: true },
        { status: "completed" },
      ])
      const log = yield* logOf(id)
      const conversations = ofType(log, "run.started").map((run) => run.providerSessionId)
      expect(conversations.at(-1)).not.toBe(conversations[0])
      expect(brokenGuarantees(log)).toEqual([])
    }),
  )

  it.effect("lists the approval of an unknown tool, and withdraws it on an interrupt", () =>
    Effect.gen(function* () {
      const sessions = yield* Sessions
      const { id } = yield* newSession()
      yield* submit(id, fakeScript([{ tool: "Invented", input: { launch: true }, skipHook: true }]))
      expect(yield* pending(id, 1)).toMatchObject([{ kind: "tool", name: "Invented", input: { launch: true } }])
      yield* sessions.interrupt(id)
      expect(yield* sessions.approvals(id)).toEqual([])
      const log = yield* logOf(id)
      expect(ofType(log, "approval.resolved")).toMatchObject([{ decision: "withdrawn" }])
      expect(brokenGuarantees(log)).toEqual([])
    }),
  )

  it.effect("gives each of several open approvals its own answer", () =>
    Effect.gen(function* () {
      const sessions = yield* Sessions
      const { id } = yield* newSession()
      const tools = ["First", "Second", "Third"].map((tool) => ({ tool, output: `${tool} ran`, skipHook: true }))
      yield* submit(id, fakeScript([{ tools }]))
      const approvals = yield* pending(id, 3)
      const idOf = (tool: string) => approvals.find((approval) => approval.name === tool)?.approvalId ?? ""

      yield* sessions.answer(idOf("Third"), { decision: "allow" })
      expect(yield* waitFor(id, "tool.completed")).toMatchObject({ status: "ok", output: "Third ran" })
      yield* sessions.answer(idOf("First"), { decision: "deny", message: "Not that" })
      expect(yield* waitFor(id, "tool.completed", (call) => call.status === "denied")).toMatchObject({
        toolCallId: approvals.find((approval) => approval.name === "First")?.toolCallId,
        output: expect.stringContaining("Not that"),
      })
      expect(yield* sessions.approvals(id)).toMatchObject([{ name: "Second" }])
    }),
  )
})
