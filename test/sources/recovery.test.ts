// Real servers that hang or keep failing, on the test clock.
import { rmSync, writeFileSync } from "node:fs"
import { expect, layer } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { TestClock } from "effect/testing"
import { Sources } from "../../src/sources/sources.ts"
import { isAlive } from "../support/processes.ts"
import { eventually } from "../support/wait.ts"
import { addUnruly, said, testPool } from "./support/pool.ts"

const until = (check: () => void) => TestClock.withLive(eventually(check))

/** Lets time pass in small steps until the work ends. */
const hurried = <A, E, R>(work: Effect.Effect<A, E, R>, step = 1000) =>
  Effect.raceFirst(work, Effect.forever(Effect.andThen(TestClock.withLive(Effect.sleep(5)), TestClock.adjust(step))))

/** Calls a tool that will not answer, and waits until the server has the call. */
const unanswered = Effect.fnUntraced(function* (name: string, tool: string, input?: unknown) {
  const { journal } = yield* addUnruly(name)
  const pid = Number(yield* said(name, "pid"))
  const outcome = yield* Effect.forkChild(said(name, tool, input))
  yield* until(() => expect(journal()).toContain(tool))
  return { journal, pid, outcome: Fiber.join(outcome) }
})

layer(testPool({ idleTimeout: "1 day" }))("recovery", (it) => {
  it.effect("gives up on a call that hangs, and keeps a server that still answers", () =>
    Effect.gen(function* () {
      const { journal, outcome } = yield* unanswered("stuck", "wait")
      yield* TestClock.adjust("120 seconds")
      expect(yield* outcome).toBe(
        "error: The call was cancelled, and may have run in part: it gave no answer within 120 s.",
      )
      expect(yield* said("stuck", "say", { words: "here" })).toBe("here")
      expect(journal()).toEqual(["start", "pid", "wait", "cancelled", "say"])
    }),
  )

  it.effect("waits for as long as a call reports progress", () =>
    Effect.gen(function* () {
      const { outcome } = yield* unanswered("busy", "wait")
      for (const _ of [1, 2, 3]) {
        yield* TestClock.adjust("100 seconds")
        yield* said("busy", "report")
      }
      yield* said("busy", "finish")
      expect(yield* outcome).toBe("finished")
    }),
  )

  it.effect("kills a server that hangs as a whole, and starts another", () =>
    Effect.gen(function* () {
      const { journal, pid, outcome } = yield* unanswered("frozen", "freeze")
      yield* TestClock.adjust("120 seconds")
      expect(yield* hurried(outcome)).toMatch(
        /^error: Source "frozen" failed: it hangs: it gave no answer within 120 s/,
      )
      expect(isAlive(pid)).toBe(false)
      expect(yield* said("frozen", "say", { words: "new" })).toBe("new")
      expect(journal()).toEqual(["start", "pid", "freeze", "start", "say"])
    }),
  )

  it.effect("fails a call that gets rubbish for an answer, long before its timeout", () =>
    Effect.gen(function* () {
      const { outcome } = yield* unanswered("babbling", "print", { line: "<html>oops" })
      // Lines come in order, so the rubbish is in when this is answered.
      yield* said("babbling", "pid")
      yield* TestClock.adjust("10 seconds")
      expect(yield* outcome).toMatch(/^error: The call was cancelled.*: it printed "<html>oops" and gave no answer/)
    }),
  )

  it.effect("starts a failing server less and less often, and at once for a test", () =>
    Effect.gen(function* () {
      const { file, journal } = yield* addUnruly("flaky")
      writeFileSync(`${file}.broken`, "")
      for (const backoff of [0, 0, 500, 1000, 2000]) {
        yield* TestClock.adjust(backoff)
        expect(yield* said("flaky", "pid")).toContain("its server exited")
      }
      expect(yield* said("flaky", "pid")).toMatch(/started again in 4 s. Its last failure: its server exited/)
      expect(journal()).toEqual(Array(5).fill("start"))

      rmSync(`${file}.broken`)
      expect((yield* (yield* Sources).test("flaky")).state).toBe("ready")
      expect(yield* said("flaky", "say", { words: "well" })).toBe("well")
    }),
  )
})
