import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Layer } from "effect"
import { SqlClient } from "effect/sql"
import { toolChecksLayer } from "../../src/policy/checks.ts"
import { script } from "../../src/testing/index.ts"
import { said } from "../support/events.ts"
import { logOf, newSession, resultOf, submit, testEyrie, waitFor } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { Sandbox } from "../support/sandbox.ts"

it.live("a call is not allowed once the session has another owner, though nothing is left to commit", () => {
  const taken = Deferred.makeUnsafe<void>()
  const slowCheck = toolChecksLayer({ before: () => Effect.as(Deferred.await(taken), undefined) })
  return Effect.gen(function* () {
    const file = join((yield* Sandbox).cwd, "ran")
    const { id } = yield* newSession({ mode: "allow-all" })
    const inputId = yield* submit(id, script([{ tool: "Write", input: { file_path: file, content: "" } }]))
    yield* waitFor(id, "usage.updated")
    yield* (yield* SqlClient.SqlClient)`UPDATE sessions SET epoch = epoch + 1`
    yield* Deferred.succeed(taken, undefined)
    yield* resultOf(id, inputId)
    const log = yield* logOf(id)
    expect([existsSync(file), said(log), brokenGuarantees(log)]).toEqual([false, ["ok: Continue."], []])
  }).pipe(Effect.provide(Layer.provide(testEyrie(), slowCheck)))
})
