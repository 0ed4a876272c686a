/** The daemon's limit on file size stands in for a full disk: at 0 every write fails, and it can be lifted again. */
import { execFileSync } from "node:child_process"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { fakeScript } from "../../src/testing/index.ts"
import { endings, ofType, reportIn } from "../support/events.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { isAlive } from "../support/processes.ts"
import { connect } from "../support/remote.ts"
import { Sandbox } from "../support/sandbox.ts"
import { startDaemon } from "../support/spawn.ts"
import { eventually } from "../support/wait.ts"

it.live("on a full disk nothing gets a 2xx and agents are stopped; with room again, their turns go on", () =>
  Effect.gen(function* () {
    const { cwd } = yield* Sandbox
    const daemon = yield* startDaemon()
    const limitFiles = (size: string) => execFileSync("prlimit", [`--pid=${daemon.pid}`, `--fsize=${size}:`])
    const { client, begin, logOf } = yield* connect(daemon)
    const endless = fakeScript([{ report: true }, { say: "{n} ", repeat: 1_000_000, delayMs: 5 }])
    const streaming = yield* begin(endless, "message.completed")
    const asking = yield* begin(fakeScript([{ tool: "Invented" }]), "approval.requested")
    const approvalId = ofType(asking.seen, "approval.requested")[0]?.approvalId ?? ""
    const idle = yield* begin("hello", "run.completed")

    limitFiles("0")
    yield* eventually(() => expect(isAlive(reportIn(streaming.seen).pid)).toBe(false))
    yield* Effect.promise(async () => {
      const refused = { status: 503 }
      await expect(client.sessions.create({ cwd })).rejects.toMatchObject(refused)
      await expect(client.sessions.submit(idle.id, { text: "refused" })).rejects.toMatchObject(refused)
      await expect(client.sessions.update(idle.id, { title: "Refused" })).rejects.toMatchObject(refused)
      await expect(client.sessions.remove(idle.id)).rejects.toMatchObject(refused)
      await expect(client.approvals.answer(approvalId, { decision: "allow" })).rejects.toMatchObject(refused)
      expect((await client.sessions.list()).items.map((session) => session.title)).toEqual(["Test", "Test", "Test"])
    })

    limitFiles("unlimited")
    yield* Effect.promise(async () => {
      expect(await client.sessions.result(streaming.id, streaming.inputId)).toMatchObject({ status: "completed" })
      await client.approvals.answer(approvalId, { decision: "deny" })
      await client.sessions.result(asking.id, asking.inputId)
      await client.sessions.result(idle.id, (await client.sessions.submit(idle.id, { text: "taken" })).inputId)
    })
    expect(endings(yield* logOf(streaming.id))).toEqual(["cancelled", "completed"])
    expect(ofType(yield* logOf(idle.id), "input.accepted").map((input) => input.text)).toEqual(["hello", "taken"])
    for (const { id, seen } of [streaming, asking, idle]) expect(brokenGuarantees(yield* logOf(id), seen)).toEqual([])
  }).pipe(Effect.provide(Sandbox.layer({ claude: "fake" }))),
)
