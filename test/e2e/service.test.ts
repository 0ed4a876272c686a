/** The `Sessions` service and its log, with the real CLI. */
import { join } from "node:path"
import { expect, it, layer } from "@effect/vitest"
import { Effect, Fiber, Option, Stream } from "effect"
import { Sessions } from "../../src/sessions/sessions.ts"
import { script } from "../../src/testing/index.ts"
import { endings, ofType, said } from "../support/events.ts"
import { eyrieInSandbox, logOf, newSession, resultOf, submit, testEyrie, turn, waitFor } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { agentsOf } from "../support/processes.ts"
import { lastModelRequest, Sandbox } from "../support/sandbox.ts"
import { eventually } from "../support/wait.ts"

const limits = { promptBytes: 1000, queuedInputs: 3 }
const env = { EYRIE_TOKEN: "a-daemon-token-0123456789abcdef01", PRIVATE: "private", SHARED: "shared" }

layer(testEyrie({ limits, env }), { excludeTestServices: true })("Sessions", (it) => {
  it.effect("runs queued inputs in order, but for one withdrawn and one past the limit", () =>
    Effect.gen(function* () {
      const sessions = yield* Sessions
      const { id } = yield* newSession()
      yield* submit(id, script([{ hang: true }]))
      yield* waitFor(id, "run.started")
      const [, withdrawn = "", last = ""] = yield* Effect.forEach(["a", "b", "c"], (text) =>
        submit(id, script([{ text }])),
      )
      expect(yield* Effect.flip(submit(id, "one too many"))).toMatchObject({ _tag: "TooMany" })
      yield* sessions.withdraw(id, withdrawn)
      yield* sessions.interrupt(id)

      expect(yield* resultOf(id, last)).toMatchObject({ status: "completed", text: "c" })
      expect(yield* resultOf(id, withdrawn)).toMatchObject({ status: "cancelled", runId: null })
      const log = yield* logOf(id)
      expect([said(log), endings(log)]).toEqual([
        ["a", "c"],
        ["cancelled", "completed", "completed"],
      ])
      expect(brokenGuarantees(log)).toEqual([])
    }),
  )

  it.effect("makes one session for a key and one input for an idempotency key, however many ask at once", () =>
    Effect.gen(function* () {
      const sessions = yield* Sessions
      const atOnce = { concurrency: "unbounded" } as const
      const made = yield* Effect.replicateEffect(newSession({ key: "pull-7" }), 5, atOnce)
      const [id = "", ...others] = new Set(made.map((session) => session.id))
      expect(others).toEqual([])

      const send = sessions.submit(id, { text: "once" }, { idempotencyKey: "delivery-1" })
      const replies = yield* Effect.replicateEffect(send, 5, atOnce)
      yield* resultOf(id, replies[0]?.inputId ?? "")
      expect(replies).toEqual(Array(5).fill(yield* send))
      expect(said(yield* logOf(id))).toEqual(["ok: once"])
    }),
  )

  it.effect("gives a reader that keeps coming back with its last seq each event once", () =>
    Effect.gen(function* () {
      const sessions = yield* Sessions
      const { id } = yield* newSession()
      const text = "0123456789".repeat(10)
      const reader = yield* Stream.paginate(0, (after) =>
        Effect.map(
          Stream.runCollect(Stream.take(sessions.events(id, { after }), 1)),
          (events) => [events, Option.fromUndefinedOr(events.at(-1)?.seq)] as const,
        ),
      ).pipe(
        Stream.takeUntil((event) => event.type === "run.completed"),
        Stream.runCollect,
        Effect.forkChild,
      )
      yield* turn(id, script([{ text, chunks: 50, delayMs: 2 }]))
      const seen = yield* Fiber.join(reader)
      expect(ofType(seen, "message.delta").reduce((all, delta) => all + delta.text, "")).toBe(text)
      expect(brokenGuarantees(yield* logOf(id), seen)).toEqual([])
    }),
  )

  it.effect("builds the agent's environment: no secret and nothing unasked for reaches its shell", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession({ mode: "allow-all", env: { GIVEN: "given" }, passEnv: ["SHARED"] })
      const command = 'echo "$GIVEN,$SHARED,$PRIVATE,$EYRIE_TOKEN,$ANTHROPIC_API_KEY,$HOME"'
      const events = yield* turn(id, script([{ tool: "Bash", input: { command } }]))
      const { home, model, env } = yield* Sandbox
      expect(ofType(events, "tool.completed")).toMatchObject([{ output: `given,shared,,,,${home}` }])
      expect(model.requests.at(-1)?.headers["x-api-key"]).toBe(env.ANTHROPIC_API_KEY)
    }),
  )

  it.effect("ends the process, the readers and the data of a session that is removed in mid-run", () =>
    Effect.gen(function* () {
      const sessions = yield* Sessions
      const { id } = yield* newSession()
      const reader = yield* Effect.forkChild(Stream.runDrain(sessions.events(id)))
      yield* submit(id, script([{ hang: true }]))
      const started = yield* waitFor(id, "run.started")
      yield* sessions.remove(id)
      expect(yield* agentsOf([started])).toEqual([])
      yield* Fiber.join(reader)
      expect(yield* Effect.flip(logOf(id))).toMatchObject({ _tag: "NotFound" })
    }),
  )

  it.effect("refuses bad input by its cause, and stores nothing of it", () =>
    Effect.gen(function* () {
      const sessions = yield* Sessions
      const missing = join((yield* Sandbox).root, "missing")
      const { id } = yield* newSession()
      const stored = Effect.all([
        Effect.map(sessions.list(), (page) => page.items.map((session) => session.id)),
        logOf(id),
      ])
      const before = yield* stored
      const refusals: Array<[Effect.Effect<unknown, Error, Sessions | Sandbox>, string]> = [
        [newSession({ cwd: missing }), missing],
        [newSession({ provider: "nobody" }), "nobody"],
        [newSession({ providerOptions: { nonsense: true } }), "nonsense"],
        [submit("ses_unknown", "hello"), "ses_unknown"],
        [submit(id, " \n"), "empty"],
        [submit(id, "x".repeat(1001)), "1000"],
        [resultOf(id, "inp_unknown"), "inp_unknown"],
      ]
      for (const [request, cause] of refusals) {
        expect((yield* Effect.flip(request)).message).toContain(cause)
      }
      expect(yield* stored).toEqual(before)
    }),
  )
})

it.live("a session goes on after its idle process is parked, and after a restart", () =>
  Effect.gen(function* () {
    const { id, seen } = yield* Effect.gen(function* () {
      const { id } = yield* newSession()
      const first = yield* turn(id, "the first")
      yield* eventually(Effect.map(agentsOf(first), (agents) => expect(agents).toEqual([])))
      expect((yield* Sessions.use((sessions) => sessions.get(id))).state).toBe("unstarted")
      yield* turn(id, "the second")
      return { id, seen: yield* logOf(id) }
    }).pipe(Effect.provide(eyrieInSandbox({ idleTimeout: "300 millis" })))

    yield* Effect.gen(function* () {
      yield* turn(id, "the third")
      expect(yield* lastModelRequest).toMatch(/ok: the first.*ok: the second.*the third/)
      const log = yield* logOf(id)
      expect(endings(log)).toEqual(["completed", "completed", "completed"])
      expect(new Set(ofType(log, "run.started").map((run) => run.providerSessionId)).size).toBe(1)
      expect(brokenGuarantees(log, seen)).toEqual([])
    }).pipe(Effect.provide(eyrieInSandbox()))
  }).pipe(Effect.provide(Sandbox.layer())),
)
