/** Forks with the real CLI. Each prompt holds a `MARK_`, so what reaches a child's model or log can be listed. */
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import type { Event } from "../../src/domain/events.ts"
import { noUsage } from "../../src/domain/usage-sums.ts"
import { Sessions } from "../../src/sessions/sessions.ts"
import { Blobs } from "../../src/store/blobs.ts"
import { script } from "../../src/testing/index.ts"
import { endings, ofType } from "../support/events.ts"
import { logOf, newSession, resultOf, submit, testEyrie, turn, waitFor } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { Sandbox } from "../support/sandbox.ts"
import { COMMIT, shellIn } from "../workspace/support.ts"
import { received } from "./received.ts"
import { transcriptOf } from "./saved.ts"

const marksIn = (value: unknown) => [...new Set(JSON.stringify(value).match(/(?<=MARK_)[a-z]+/g))].toSorted()
const answerOf = (events: ReadonlyArray<Event>) => ofType(events, "message.completed").at(-1)!.messageId
const questionOf = (events: ReadonlyArray<Event>) => ofType(events, "input.accepted")[0]!.inputId
const fork = (id: string, atMessageId?: string) =>
  Sessions.use((sessions) => sessions.fork(id, atMessageId ? { atMessageId } : {}))

/** Runs a turn in a fork, and tells what it knew. */
const probe = Effect.fnUntraced(function* (id: string) {
  const inherited = yield* logOf(id)
  expect(brokenGuarantees(inherited)).toEqual([])
  const events = yield* turn(id, "Go on")
  expect(endings(events)).toEqual(["completed"])
  const { blocks, typed, texts } = (yield* received(id)).at(-1)!
  const seed = texts.find((text) => text.includes("<message from"))
  return { events, blocks, typed, seed, model: marksIn(blocks), log: marksIn(inherited) }
})

layer(testEyrie(), { excludeTestServices: true })("a fork", (it) => {
  it.effect("is native at any message, after compaction too, and outlives its parent", () =>
    Effect.gen(function* () {
      const sessions = yield* Sessions
      const { id } = yield* newSession()
      const first = yield* turn(id, "MARK_a")
      const second = yield* turn(id, "MARK_b")
      const justNow = yield* fork(id, answerOf(second))
      yield* turn(id, { command: "compact" })
      yield* turn(id, "MARK_c")
      const before = [yield* logOf(id), yield* sessions.get(id)]
      const [atAnswer, atQuestion, atEnd] = [
        yield* fork(id, answerOf(first)),
        yield* fork(id, questionOf(second)),
        yield* fork(id),
      ]
      expect([yield* logOf(id), yield* sessions.get(id)]).toEqual(before)
      expect(atAnswer).toMatchObject({ usage: noUsage, forkedFrom: { sessionId: id, messageId: answerOf(first) } })
      expect(marksIn((yield* transcriptOf(atAnswer.id)).text)).toEqual(["a"])
      expect(marksIn((yield* transcriptOf(justNow.id)).text)).toEqual(["a", "b"])
      expect(yield* resultOf(atQuestion.id, questionOf(second))).toMatchObject({ text: "" })
      const { path } = yield* transcriptOf(id)
      yield* sessions.remove(id)
      expect(existsSync(path)).toBe(false)

      const child = yield* probe(atAnswer.id)
      expect(child).toMatchObject({ typed: ["MARK_a", "Go on"], seed: undefined, model: ["a"], log: ["a"] })
      expect((yield* sessions.get(atAnswer.id)).usage.costUsd).toBe(ofType(first, "usage.updated").at(-1)!.costUsd)

      const asked = yield* probe(atQuestion.id)
      expect(asked).toMatchObject({ typed: ["MARK_a", "Go on"], log: ["a", "b"] })
      expect(marksIn(asked.seed)).toEqual(["b"])
      expect(asked.seed).not.toContain("ok: MARK_b")

      const compacted = yield* probe(atEnd.id)
      expect(JSON.stringify(compacted.blocks)).toContain("mock summary")
      expect(compacted.model).not.toContain("a")
      expect(compacted).toMatchObject({ seed: undefined, log: ["a", "b", "c"] })

      const grandchild = yield* fork(justNow.id, answerOf(first))
      expect(yield* probe(grandchild.id)).toMatchObject({ seed: undefined, model: ["a"], log: ["a"] })
    }),
  )

  it.effect("is seeded up to the cut when a transcript is damaged or gone, its own included", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const first = yield* turn(id, "MARK_a")
      yield* turn(id, "MARK_b")
      const { path, text } = yield* transcriptOf(id, "ok: MARK_b")
      const bereft = yield* fork(id, answerOf(first))
      rmSync((yield* transcriptOf(bereft.id)).path)
      const seeded = { typed: ["Go on"], seed: expect.stringContaining("ok: MARK_a"), model: ["a"], log: ["a"] }

      writeFileSync(path, text.replace("MARK_a", '"'))
      const ofDamaged = yield* fork(id, answerOf(first))
      rmSync(path)
      const ofGone = yield* fork(id, answerOf(first))
      expect(yield* probe(ofDamaged.id)).toMatchObject(seeded)
      expect(yield* probe((yield* fork(ofGone.id)).id)).toMatchObject(seeded)
      expect(endings(yield* turn(bereft.id, "Go on"))).toEqual(["cancelled", "completed"])
      expect(marksIn((yield* received(bereft.id)).at(-1))).toEqual(["a"])
    }),
  )

  it.effect("of a running parent has no open call, approval or queued input", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      yield* submit(id, script([{ text: "Looking.", tool: "Bash", input: { command: "touch MARK_a" } }]))
      yield* waitFor(id, "approval.requested")
      yield* submit(id, "MARK_queued")
      yield* transcriptOf(id, '"tool_use"')
      const child = yield* fork(id)
      expect(child).toMatchObject({ state: "unstarted", queuedInputs: 0, pendingApprovals: 0 })
      expect(ofType(yield* logOf(child.id), "tool.completed")).toMatchObject([{ status: "cancelled" }])

      const { blocks, ...knew } = yield* probe(child.id)
      expect(knew).toMatchObject({ model: ["a"], log: ["a"], seed: expect.stringContaining("cancelled") })
      expect(blocks.filter(({ type }) => type.startsWith("tool_"))).toEqual([])
      expect(yield* Sessions.use((sessions) => sessions.get(id))).toMatchObject({
        queuedInputs: 1,
        pendingApprovals: 1,
      })
    }),
  )

  it.effect("keeps its worktree and its own copy of earlier files when its parent is removed", () =>
    Effect.gen(function* () {
      const [sessions, blobs] = [yield* Sessions, yield* Blobs]
      shellIn((yield* Sandbox).cwd)(`git init -q; touch file; ${COMMIT}`)
      const { id, cwd } = yield* newSession({ worktree: true, mode: "allow-all" })
      yield* turn(id, script([{ tool: "Bash", input: { command: "seq 20000" } }]))
      const attach = (data: string) => turn(id, { text: "See", attachments: [{ name: "x.bin", data }] })
      const [early, late] = [yield* attach("AAEC"), yield* attach("AAED")]
      const child = yield* fork(id, answerOf(early))
      yield* sessions.remove(id)

      const copyOf = (events: ReadonlyArray<Event>) =>
        blobs.path(child.id, ofType(events, "input.accepted")[0]!.attachments![0]!.blobId)
      expect([...readFileSync(copyOf(early))]).toEqual([0, 1, 2])
      expect(existsSync(copyOf(late))).toBe(false)
      const sent = JSON.stringify((yield* probe(child.id)).blocks)
      expect(sent).toContain(copyOf(early))
      expect(readFileSync(/\/[\w/.-]+\/tool-results\/\w+\.txt/.exec(sent)![0], "utf8")).toContain("\n20000")
      yield* sessions.remove(child.id)
      expect(existsSync(cwd)).toBe(false)
    }),
  )

  it.effect("leaves its parent's transcript when it is removed, and the parent leaves none", () =>
    Effect.gen(function* () {
      const sessions = yield* Sessions
      const { id } = yield* newSession()
      yield* turn(id, "MARK_a")
      const cleared = yield* transcriptOf(id, "ok: MARK_a")
      yield* turn(id, { command: "clear" })
      const after = yield* turn(id, "MARK_b")
      const child = yield* fork(id, questionOf(after))
      expect(yield* probe(child.id)).toMatchObject({ model: ["b"], log: ["a", "b"] })

      const paths = [cleared, yield* transcriptOf(id), yield* transcriptOf(child.id)].map(({ path }) => path)
      yield* sessions.remove(child.id)
      expect(paths.map(existsSync)).toEqual([true, true, false])
      yield* sessions.remove(id)
      expect(paths.map(existsSync)).toEqual([false, false, false])
    }),
  )

  it.effect("is refused at a message that the session does not have", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      expect(yield* Effect.flip(fork(id, "msg_other"))).toMatchObject({ code: "message_not_found" })
    }),
  )
})
