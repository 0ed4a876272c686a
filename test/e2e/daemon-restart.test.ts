/** What survives `kill -9` of the daemon. */
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { fakeScript } from "../../src/testing/index.ts"
import { endings, ofType, said } from "../support/events.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { sandboxProcesses } from "../support/processes.ts"
import { connect } from "../support/remote.ts"
import { Sandbox } from "../support/sandbox.ts"
import { startDaemon } from "../support/spawn.ts"
import { eventually } from "../support/wait.ts"

it.live("after a kill, no agent is left, each cut run ends once and goes on, and an approval can be answered", () =>
  Effect.gen(function* () {
    const daemon = yield* startDaemon({ env: { EYRIE_SPARES: "1" } })
    const before = yield* connect(daemon)
    const text = "a\u2028b\u2029c"
    const cut = yield* Effect.forEach([1, 2, 3], () =>
      before.begin(
        fakeScript([{ orphans: 1 }, { tool: "Read", output: text }, { say: text, stall: true }]),
        "message.delta",
        {
          mode: "allow-all",
        },
      ),
    )
    const asking = yield* before.begin(fakeScript([{ tool: "Invented" }]), "approval.requested")

    yield* daemon.stop("SIGKILL")
    yield* eventually(Effect.map(sandboxProcesses, (left) => expect(left).toEqual([])))
    const { client, logOf } = yield* connect(yield* startDaemon())

    for (const { id, inputId, seen } of cut) {
      // Only byte 0x0A ends a line, on the agent's stdout as in SSE.
      expect([ofType(seen, "tool.completed")[0]?.output, ofType(seen, "message.delta")[0]?.text]).toEqual([text, text])
      expect(ofType(yield* logOf(id), "run.completed")[0]).toMatchObject({ reason: "restart", continues: true })
      yield* Effect.promise(() => client.sessions.result(id, inputId))
      const log = yield* logOf(id)
      expect(endings(log)).toEqual(["cancelled", "completed"])
      expect(said(log)[0]).toBe(text)
      expect(brokenGuarantees(log, seen)).toEqual([])
    }

    const approvalId = ofType(asking.seen, "approval.requested")[0]?.approvalId ?? ""
    yield* Effect.promise(async () => {
      expect(await client.approvals.list()).toMatchObject([{ approvalId, name: "Invented" }])
      await expect(client.approvals.answer("invented", { decision: "allow" })).rejects.toMatchObject({ status: 404 })
      await client.approvals.answer(approvalId, { decision: "allow" })
      await expect(client.approvals.answer(approvalId, { decision: "deny" })).rejects.toMatchObject({ status: 409 })
      expect(await client.sessions.result(asking.id, asking.inputId)).toMatchObject({ status: "completed" })
    })
    expect(brokenGuarantees(yield* logOf(asking.id), asking.seen)).toEqual([])
  }).pipe(Effect.provide(Sandbox.layer({ claude: "fake" }))),
)
