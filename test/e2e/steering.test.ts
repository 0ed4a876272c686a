/** Inputs that arrive during a run, work that outlives one, and the end of a busy session, with the real CLI. */
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { assert, expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import type { InputRequest } from "../../src/domain/input.ts"
import type { CreateSession } from "../../src/domain/session.ts"
import { Sessions } from "../../src/sessions/sessions.ts"
import { script } from "../../src/testing/index.ts"
import { endings, ofType, said } from "../support/events.ts"
import { logOf, newSession, testEyrie, turn, waitFor } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { agentsOf, isAlive } from "../support/processes.ts"
import { Sandbox, temporaryFolder } from "../support/sandbox.ts"
import { eventually } from "../support/wait.ts"
import { received } from "./received.ts"

/** Holds the agent until the test opens the gate. */
const GATE = "echo $$ > pid.new; mv pid.new pid; until [ -e open ]; do sleep 0.02; done"
const atGate = { tool: "Bash", input: { command: GATE } }
const inBackground = { tool: "Bash", input: { command: GATE, run_in_background: true } }
const subAgent = (background: boolean) => ({
  tool: "Agent",
  id: "toolu_parent",
  input: { description: "Help", prompt: script([atGate, { text: "helped" }]), run_in_background: background },
})

const gatedSession = Effect.fnUntraced(function* (fields: Partial<CreateSession> = {}) {
  const sessions = yield* Sessions
  const cwd = yield* temporaryFolder
  const { id } = yield* newSession({ cwd, mode: "allow-all", ...fields })
  return {
    id,
    cwd,
    sessions,
    send: (text: string, delivery: InputRequest["delivery"] = "queue") =>
      Effect.map(sessions.submit(id, { text, delivery }), ({ inputId }) => inputId),
    /** Gives the process that waits at the gate. */
    reached: eventually(() => Number(readFileSync(join(cwd, "pid"), "utf8"))),
    open: Effect.sync(() => writeFileSync(join(cwd, "open"), "")),
    marks: Effect.map(received(id), (requests) => requests.map(({ marks }) => marks.join(" "))),
    log: Effect.tap(logOf(id), (log) => Effect.sync(() => expect(brokenGuarantees(log)).toEqual([]))),
  }
})

/** The CLI notes in its transcript each message that it takes from its input. */
const messagesRead = Effect.fnUntraced(function* (id: string, count: number) {
  const projects = join((yield* Sandbox).home, ".claude", "projects")
  const { providerSessionId } = yield* waitFor(id, "run.started")
  yield* eventually(() => {
    const file = readdirSync(projects, { recursive: true, encoding: "utf8" }).find((name) =>
      name.endsWith(`${providerSessionId}.jsonl`),
    )
    assert.lengthOf(readFileSync(join(projects, file ?? ""), "utf8").match(/"operation":"enqueue"/g) ?? [], count)
  })
})

/** "Continue." is what asks for another try at an output. */
const unscripted = ({ prompt }: { prompt: string }) => [{ text: prompt === "Continue." ? "7" : "Noted" }]

const gone = (pid: number) => eventually(() => assert.isFalse(isAlive(pid)))

layer(testEyrie({ model: { unscripted } }), { excludeTestServices: true })("while a run is active", (it) => {
  it.effect("queued inputs run in order, each by itself, but for one that is withdrawn", () =>
    Effect.gen(function* () {
      const { id, sessions, send, reached, open, marks, log } = yield* gatedSession()
      const first = yield* send(script([atGate]))
      yield* reached
      const [a, b, c] = [yield* send("MARK_a"), yield* send("MARK_b"), yield* send("MARK_c")]
      yield* sessions.withdraw(id, b)
      expect((yield* sessions.queued(id)).map(({ text }) => text)).toEqual(["MARK_a", "MARK_c"])
      assert.strictEqual((yield* Effect.flip(sessions.withdraw(id, first)))._tag, "Conflict")
      yield* open
      expect(yield* sessions.result(id, c)).toMatchObject({ status: "completed", text: "Noted" })
      expect(yield* sessions.result(id, b)).toMatchObject({ status: "cancelled", runId: null })
      expect(ofType(yield* log, "run.started").map(({ inputIds }) => inputIds)).toEqual([[first], [a], [c]])
      expect(yield* marks).toEqual(["", "", "a", "a c"])
    }),
  )

  it.effect("a steer joins the run after its tool call, and is finished with it", () =>
    Effect.gen(function* () {
      const { id, sessions, send, reached, open, marks, log } = yield* gatedSession()
      const first = yield* send(script([atGate]))
      yield* reached
      const steer = yield* send("MARK_steer", "steer")
      yield* messagesRead(id, 2)
      yield* open
      const { runId } = yield* sessions.result(id, first)
      expect(yield* sessions.result(id, steer)).toMatchObject({ runId, status: "completed" })
      expect(endings(yield* log)).toEqual(["completed"])
      expect(yield* marks).toEqual(["", "steer"])
    }),
  )

  it.effect("steers that miss their run are undelivered, and then reach the model once, ahead of the queue", () =>
    Effect.gen(function* () {
      // The agent's own Stop hook keeps the run open after its last reply.
      const hooks = { Stop: [{ hooks: [{ type: "command", command: GATE }] }] }
      const { id, sessions, send, reached, open, marks, log } = yield* gatedSession({
        providerOptions: { settings: { hooks } },
      })
      yield* send("Hello")
      yield* reached
      const queued = yield* send("MARK_queued")
      const steers = [yield* send("MARK_a", "steer"), yield* send("MARK_b", "steer")]
      yield* open
      for (const inputId of [...steers, queued])
        expect(yield* sessions.result(id, inputId)).toMatchObject({ status: "completed", text: "Noted" })
      const events = yield* log
      expect(ofType(events, "input.undelivered").map(({ inputId }) => inputId)).toEqual(steers)
      expect(
        ofType(events, "run.started")
          .slice(1)
          .flatMap(({ inputIds }) => inputIds),
      ).toEqual([...steers, queued])
      expect((yield* marks).slice(-2)).toEqual(["a b", "a b queued"])
    }),
  )

  it.effect("a redirect ends the run and its command, and goes first; a waiting steer is not lost", () =>
    Effect.gen(function* () {
      const { id, sessions, send, reached, marks, log } = yield* gatedSession()
      yield* send(script([atGate]))
      const pid = yield* reached
      const steer = yield* send("MARK_steer", "steer")
      yield* send("MARK_redirect", "redirect")
      yield* sessions.result(id, steer)
      yield* gone(pid)
      expect(endings(yield* log)).toEqual(["cancelled", "completed", "completed"])
      expect(yield* marks).toEqual(["", "redirect", "redirect steer"])
    }),
  )

  for (const background of [false, true])
    it.effect(`the events of a sub-agent in the ${background ? "back" : "fore"}ground carry their parent`, () =>
      Effect.gen(function* () {
        const { id, sessions, send, reached, open, log } = yield* gatedSession()
        const inputId = yield* send(script([subAgent(background), { text: "own" }, { text: "own" }]))
        yield* reached
        if (background) yield* waitFor(id, "run.completed")
        yield* open
        expect(yield* sessions.result(id, inputId)).toMatchObject({ status: "completed", text: "own" })
        const events = yield* log
        const ofChild = events.filter(({ parentToolCallId }) => parentToolCallId === "toolu_parent")
        expect(ofChild.map(({ type }) => type)).toEqual(["tool.started", "tool.completed", "message.completed"])
        expect(said(ofChild)).toEqual(["helped"])
        expect(ofType(events, "run.started").map(({ origin }) => origin)).toEqual(
          background ? ["input", "background"] : ["input"],
        )
      }),
    )

  it.effect("an outputSchema does not use up its tries while a sub-agent is still at work", () =>
    Effect.gen(function* () {
      const { id, sessions, reached, open, log } = yield* gatedSession()
      const text = script([subAgent(true), { text: "Waiting." }, { text: "Reported." }])
      const { inputId } = yield* sessions.submit(id, { text, outputSchema: { type: "integer" } })
      yield* reached
      yield* waitFor(id, "run.completed")
      yield* open
      expect(yield* sessions.result(id, inputId)).toMatchObject({ status: "completed", output: 7 })
      expect(said(yield* log).slice(0, 2)).toEqual(["Waiting.", "helped"])
    }),
  )

  it.effect("a background task can be stopped", () =>
    Effect.gen(function* () {
      const { id, sessions, reached, log } = yield* gatedSession()
      yield* turn(id, script([inBackground]))
      const pid = yield* reached
      const { taskId } = yield* waitFor(id, "task.updated")
      assert.strictEqual((yield* Effect.flip(sessions.stopTask(id, "unknown")))._tag, "NotFound")
      yield* sessions.stopTask(id, taskId)
      yield* waitFor(id, "task.updated", ({ status }) => status !== "running")
      yield* gone(pid)
      expect(said(yield* turn(id, "Next"))).toEqual(["Noted"])
      expect(ofType(yield* log, "task.updated").map(({ status }) => status)).toEqual(["running", "stopped"])
    }),
  )

  it.effect("removing a busy session ends its turn, its task and its approval, and runs nothing more", () =>
    Effect.gen(function* () {
      const { id, cwd, sessions, send, reached, marks } = yield* gatedSession()
      yield* turn(id, script([inBackground]))
      const task = yield* reached
      yield* sessions.update(id, { mode: "ask" })
      yield* send(script([{ tool: "Bash", input: { command: "touch made" } }]))
      const { approvalId } = yield* waitFor(id, "approval.requested")
      yield* send("MARK_steer", "steer")
      yield* send("MARK_queued")
      const agents = yield* agentsOf(yield* logOf(id))
      assert.lengthOf(agents, 1)

      yield* sessions.remove(id)
      expect([task, ...agents.map(({ pid }) => pid)].filter(isAlive)).toEqual([])
      const late = [sessions.answer(approvalId, { decision: "allow" }), send("Late"), sessions.get(id)]
      for (const request of late) assert.strictEqual((yield* Effect.flip(Effect.asVoid(request)))._tag, "NotFound")
      assert.isFalse(existsSync(join(cwd, "made")))
      expect(yield* marks).toEqual(["", "", ""])
    }),
  )
})

layer(testEyrie({ idleTimeout: "50 millis" }), { excludeTestServices: true })("a background task", (it) => {
  it.effect("outlives its turn, keeps its process from being parked, and starts a run when it ends", () =>
    Effect.gen(function* () {
      const { id, reached, open, log } = yield* gatedSession()
      const events = yield* turn(id, script([inBackground, { text: "started" }, { text: "ended" }]))
      const pid = yield* reached

      // A session that went idle later is parked, so this one would have been.
      const other = yield* turn((yield* newSession()).id, "Hello")
      yield* eventually(Effect.map(agentsOf(other), (agents) => expect(agents).toEqual([])))
      assert.isTrue(isAlive(pid))

      yield* open
      yield* waitFor(id, "run.completed", ({ runId }) => runId !== ofType(events, "run.started")[0]?.runId)
      yield* eventually(Effect.map(agentsOf(events), (agents) => expect(agents).toEqual([])))
      const all = yield* log
      expect(ofType(all, "run.started")[1]).toMatchObject({ origin: "background", inputIds: [] })
      expect(said(all)).toEqual(["started", "ended"])
      expect(ofType(all, "task.updated").map(({ kind, status }) => `${kind} ${status}`)).toEqual([
        "shell running",
        "shell completed",
      ])
    }),
  )
})
