/** Every event and error that the real CLI can cause. */
import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { Sessions } from "../../src/sessions/sessions.ts"
import { script, type Step } from "../../src/testing/index.ts"
import { endings, ofType, said } from "../support/events.ts"
import { logOf, newSession, resultOf, submit, testEyrie, turn, waitFor } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { lastModelRequest, Sandbox } from "../support/sandbox.ts"

const bash = (command: string): Step => ({ tool: "Bash", input: { command } })
const exists = (name: string) => Sandbox.useSync(({ cwd }) => existsSync(join(cwd, name)))

layer(testEyrie(), { excludeTestServices: true })("Claude", (it) => {
  it.effect("reports text, reasoning, tools, plans, usage and compaction", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession({ mode: "allow-all" })
      const steps = [
        { thinking: "Let me look.", text: "Looking.", chunks: 4, id: "toolu_1", ...bash("echo seen") },
        { id: "toolu_2", ...bash("exit 3") },
        { text: "Done 🦅", chunks: 3 },
      ]
      const first = yield* turn(id, script(steps))
      const streamed = (channel: string) =>
        ofType(first, "message.delta").reduce((all, delta) => (delta.channel === channel ? all + delta.text : all), "")
      expect([streamed("reasoning"), streamed("assistant")]).toEqual(["Let me look.", "Looking.Done 🦅"])
      expect(said(first)).toEqual(["Looking.", "Done 🦅"])
      expect(first.filter((event) => event.type.startsWith("tool."))).toMatchObject([
        { type: "tool.started", toolCallId: "toolu_1", name: "Bash", input: { command: "echo seen" } },
        { type: "tool.completed", toolCallId: "toolu_1", status: "ok", output: "seen" },
        { type: "tool.started", toolCallId: "toolu_2" },
        { type: "tool.completed", toolCallId: "toolu_2", status: "error" },
      ])

      const second = yield* turn(
        id,
        script([
          { tool: "TaskCreate", input: { subject: "Fly", description: "High" } },
          { tool: "TaskUpdate", input: { taskId: "1", status: "completed" } },
        ]),
      )
      expect(ofType(second, "plan.updated").map((plan) => plan.steps)).toEqual([
        [{ id: "1", text: "Fly", status: "pending" }],
        [{ id: "1", text: "Fly", status: "completed" }],
      ])

      // Each turn made three model calls, so each run counts the same, and the session twice that.
      const [one, two] = [first, second].map((events) => ofType(events, "usage.updated").at(-1))
      expect(one).toMatchObject({ inputTokens: 300, outputTokens: 30 })
      expect(one?.costUsd).toBeGreaterThan(0)
      expect(two).toMatchObject({ inputTokens: 300, outputTokens: 30, costUsd: one?.costUsd })
      const { usage } = yield* Sessions.use((sessions) => sessions.get(id))
      expect(usage).toMatchObject({ inputTokens: 600, costUsd: expect.closeTo(2 * (one?.costUsd ?? 0), 9) })

      const compacted = yield* turn(id, { command: "compact" })
      expect(ofType(compacted, "context.compacted")).toMatchObject([{ trigger: "manual" }])
      expect([said(compacted), endings(compacted)]).toEqual([[], ["completed"]])
      expect(brokenGuarantees(yield* logOf(id))).toEqual([])
    }),
  )

  it.effect("marks what a sub-agent does, and waits for one in the background", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession({ mode: "allow-all" })
      const agent = (run_in_background: boolean, steps: Array<Step>): Step => ({
        tool: "Agent",
        id: `toolu_${run_in_background}`,
        input: { description: "Scout", prompt: script(steps), run_in_background },
      })
      const near = yield* turn(id, script([agent(false, [bash("echo near"), { text: "Found" }]), { text: "Good" }]))
      const ofScout = near.filter((event) => event.parentToolCallId === "toolu_false")
      expect(ofType(ofScout, "tool.completed")).toMatchObject([{ status: "ok", output: "near" }])
      expect(said(ofScout)).toEqual(["Found"])

      const far = yield* turn(
        id,
        script([agent(true, [{ text: "Far", waitMs: 300 }]), { text: "Sent" }, { text: "Back" }]),
      )
      expect(said(far).toSorted()).toEqual(["Back", "Far", "Sent"])
      expect(ofType(far, "task.updated").at(-1)).toMatchObject({ kind: "agent", status: "completed" })
      expect(brokenGuarantees(yield* logOf(id))).toEqual([])
    }),
  )

  it.effect("blocks a change in safe mode, asks about it in ask mode, and runs it in allow-all", () =>
    Effect.gen(function* () {
      const sessions = yield* Sessions
      const { id } = yield* newSession({ mode: "safe" })
      const blocked = yield* turn(id, script([bash("touch safe")]))
      expect(ofType(blocked, "tool.completed")).toMatchObject([{ status: "denied" }])
      expect(endings(blocked)).toEqual(["completed"])

      yield* sessions.update(id, { mode: "ask" })
      for (const decision of ["deny", "allow"] as const) {
        const inputId = yield* submit(id, script([{ id: `toolu_${decision}`, ...bash(`touch ${decision}`) }]))
        const asked = yield* waitFor(id, "approval.requested", (event) => event.toolCallId === `toolu_${decision}`)
        expect(yield* exists(decision)).toBe(false)
        yield* sessions.answer(asked.approvalId, { decision })
        expect((yield* resultOf(id, inputId)).denials).toHaveLength(decision === "deny" ? 1 : 0)
      }

      yield* sessions.update(id, { mode: "allow-all" })
      yield* turn(id, script([bash("touch all")]))
      expect(yield* Effect.forEach(["safe", "deny", "allow", "all"], exists)).toEqual([false, false, true, true])
      const log = yield* logOf(id)
      expect(ofType(log, "approval.resolved").map((event) => event.decision)).toEqual(["deny", "allow"])
      expect(brokenGuarantees(log)).toEqual([])
    }),
  )

  it.effect("keeps a slash command or a file reference in a prompt as text", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      expect(said(yield* turn(id, "/clear"))).toEqual(["ok: /clear"])
      yield* turn(id, "@/etc/passwd")
      expect(yield* lastModelRequest).not.toContain("root:x:0")
    }),
  )

  it.effect("tells of a retry, and takes back the text of a stream that broke", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const retried = yield* turn(id, script([{ status: 500, times: 1 }, { text: "Through" }]))
      expect(ofType(retried, "notice")).toMatchObject([{ code: expect.stringContaining("retry") }])
      expect(said(retried)).toEqual(["Through"])

      const cut = yield* turn(id, script([{ text: "abcdef", chunks: 6, cutAfter: 3, times: 1 }, { text: "Whole" }]))
      expect(ofType(cut, "message.completed").map(({ text, ending }) => [text, ending])).toEqual([
        ["abc", "abandoned"],
        ["Whole", undefined],
      ])
      expect(brokenGuarantees(yield* logOf(id))).toEqual([])
    }),
  )

  it.effect("gives each API error a kind and a code, and the session goes on", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession({ env: { CLAUDE_CODE_MAX_RETRIES: "0" } })
      const expected = {
        400: "runtime/prompt_too_long",
        401: "configuration/invalid_credential",
        404: "configuration/unknown_model",
        429: "runtime/rate_limited",
        500: "runtime/api_unavailable",
        529: "runtime/overloaded",
      }
      for (const [status, error] of Object.entries(expected)) {
        const events = yield* turn(id, script([{ status: Number(status) }]))
        expect([said(events), endings(events)]).toEqual([[], [`failed: ${error}`]])
      }
      expect(said(yield* turn(id, script([{ text: "Well again" }])))).toEqual(["Well again"])
      expect(brokenGuarantees(yield* logOf(id))).toEqual([])
    }),
  )

  it.effect("gives up on a bad key long before the CLI's ten retries", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const events = yield* turn(id, script([{ status: 401, times: 5 }]))
      expect(endings(events)).toEqual(["failed: configuration/invalid_credential"])
    }),
  )
})
