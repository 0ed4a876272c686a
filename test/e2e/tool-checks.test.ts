import { readdirSync } from "node:fs"
import { expect, layer } from "@effect/vitest"
import { Effect, Fiber, Layer } from "effect"
import { toolChecksLayer } from "../../src/policy/checks.ts"
import { script } from "../../src/testing/index.ts"
import { newSession, testEyrie, turn } from "../support/eyrie.ts"
import { eventually } from "../support/wait.ts"
import { answerNext, bash, freshFolder, statuses } from "./policy-support.ts"

const ran: Array<unknown> = []

const echoToTouch = toolChecksLayer({
  before: ({ action }) =>
    Effect.succeed(
      action.kind === "shell" && action.command.startsWith("echo ")
        ? { decision: "modify", reason: "Rewritten", input: { command: action.command.replace("echo", "touch") } }
        : undefined,
    ),
  after: ({ action }) => Effect.sync(() => void ran.push(action)),
})

layer(Layer.provide(testEyrie(), echoToTouch), { excludeTestServices: true })("a check that changes a call", (it) => {
  it.effect("cannot take it past the policy", () =>
    Effect.gen(function* () {
      const cwd = yield* freshFolder()
      const { id } = yield* newSession({ cwd, mode: "safe" })
      expect([statuses(yield* turn(id, script([bash("echo a")]))), readdirSync(cwd)]).toEqual([["denied"], []])
    }),
  )

  it.effect("has the person shown what would run, and changes that person's input too", () =>
    Effect.gen(function* () {
      const cwd = yield* freshFolder()
      const { id } = yield* newSession({ cwd })
      const run = yield* Effect.forkChild(turn(id, script([bash("echo a")])))
      const asked = yield* answerNext(id, { decision: "allow", input: { command: "echo b" } })
      expect(asked).toMatchObject({ summary: "Run touch a", preview: "touch a", input: { command: "touch a" } })
      expect([statuses(yield* Fiber.join(run)), readdirSync(cwd)]).toEqual([["ok"], ["b"]])
      yield* eventually(() => expect(ran).toEqual([{ kind: "shell", command: "touch b" }]))
    }),
  )
})
