/** A conversation that the real CLI can no longer resume goes on from Eyrie's log. */
import { rmSync, writeFileSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { fakeStartup, resumeNotFound } from "../../src/testing/index.ts"
import { endings, ofType } from "../support/events.ts"
import { eyrieInSandbox, logOf, newSession, testEyrie, turn } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { Sandbox } from "../support/sandbox.ts"
import { received } from "./received.ts"
import { transcriptOf } from "./saved.ts"

const inNewEyrie = Effect.provide(eyrieInSandbox())

it.live.each([
  ["gone", (path: string) => rmSync(path)],
  ["corrupt", (path: string) => writeFileSync(path, '\0\0{"type":"user","mess\n')],
] as const)("a transcript that is %s costs one retry, and the new conversation survives a restart", ([, damage]) =>
  Effect.gen(function* () {
    const { id, dead } = yield* Effect.gen(function* () {
      const { id } = yield* newSession()
      yield* turn(id, "MARK_a")
      return { id, dead: yield* transcriptOf(id, "ok: MARK_a") }
    }).pipe(inNewEyrie)
    damage(dead.path)

    const events = yield* inNewEyrie(turn(id, "MARK_b"))
    expect(endings(events)).toEqual(["cancelled", "completed"])
    expect(ofType(events, "notice").map(({ code }) => code)).toEqual(["resume_failed", "conversation_recovered"])
    expect((yield* received(id)).at(-1)).toMatchObject({ typed: ["MARK_b"], marks: ["a", "a", "b"] })
    const { providerSessionId } = ofType(events, "run.started")[1]!
    expect(providerSessionId).not.toBe(dead.sessionId)

    const [later, log] = yield* inNewEyrie(Effect.all([turn(id, "MARK_c"), logOf(id)]))
    expect(ofType(later, "run.started")).toMatchObject([{ providerSessionId }])
    expect((yield* received(id)).at(-1)).toMatchObject({
      typed: ["MARK_b", "MARK_c"],
      marks: ["a", "a", "b", "b", "c"],
    })
    expect(brokenGuarantees(log)).toEqual([])
  }).pipe(Effect.provide(Sandbox.layer())),
)

it.live("a fresh start that fails like the resume ends the turn", () =>
  Effect.gen(function* () {
    const { id } = yield* newSession({ env: fakeStartup({ start: resumeNotFound }) })
    expect(endings(yield* turn(id, "Hello"))).toEqual(["cancelled", "failed: runtime/resume_failed"])
  }).pipe(Effect.provide(testEyrie({ claude: "fake" }))),
)
