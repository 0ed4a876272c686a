/** An input that is cut off from its background sub-agent has not succeeded, though its run has. */
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Sessions } from "../../src/sessions/sessions.ts"
import { script } from "../../src/testing/index.ts"
import { eyrieInSandbox, logOf, newSession, resultOf, submit, waitFor } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { agentsOf } from "../support/processes.ts"
import { connect } from "../support/remote.ts"
import { Sandbox } from "../support/sandbox.ts"
import { startDaemon } from "../support/spawn.ts"
import { eventually } from "../support/wait.ts"
import { bash, pending } from "./policy-support.ts"

const delegate = script([
  { tool: "Agent", input: { description: "Help", prompt: script([bash("touch a")]), run_in_background: true } },
])

it.live("it fails if the agent crashes", () =>
  Effect.gen(function* () {
    const { id } = yield* newSession()
    const inputId = yield* submit(id, delegate)
    const { taskId } = yield* waitFor(id, "task.updated")
    expect(yield* pending(id)).toMatchObject([{ taskId }])
    yield* waitFor(id, "run.completed")
    const [agent] = yield* agentsOf(yield* logOf(id))
    process.kill(agent!.pid, "SIGKILL")
    expect(yield* resultOf(id, inputId)).toMatchObject({ status: "failed", error: { code: "process_killed" } })
    expect((yield* waitFor(id, "notice", ({ code }) => code === "sub_agents_lost")).message).toContain("SIGKILL")
    expect(brokenGuarantees(yield* logOf(id))).toEqual([])
  }).pipe(Effect.provide(eyrieInSandbox()), Effect.provide(Sandbox.layer())),
)

it.live("it is cancelled by an interrupt", () =>
  Effect.gen(function* () {
    const { id } = yield* newSession()
    const inputId = yield* submit(id, delegate)
    yield* waitFor(id, "run.completed")
    yield* Sessions.use((sessions) => sessions.interrupt(id))
    expect(yield* resultOf(id, inputId)).toMatchObject({ status: "cancelled" })
  }).pipe(Effect.provide(eyrieInSandbox()), Effect.provide(Sandbox.layer())),
)

it.live.each(["SIGKILL", "SIGTERM"] as const)("it is cancelled for a restart after %s", (signal) =>
  Effect.gen(function* () {
    const daemon = yield* startDaemon()
    const before = yield* connect(daemon)
    const { id, inputId } = yield* before.begin(delegate, "run.completed")
    yield* eventually(
      Effect.map(before.logOf(id), (log) => expect(log.map(({ type }) => type)).toContain("approval.requested")),
    )
    yield* daemon.stop(signal)
    const after = yield* connect(yield* startDaemon())
    const result = yield* Effect.promise(() => after.client.sessions.result(id, inputId))
    expect(result).toMatchObject({ status: "cancelled", reason: "restart" })
    expect(brokenGuarantees(yield* after.logOf(id))).toEqual([])
  }).pipe(Effect.provide(Sandbox.layer())),
)
