/** Agents that print rubbish, hang or die: the fake CLI, through the whole service. */
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { Sessions } from "../../src/sessions/sessions.ts"
import { fakeScript, fakeStartup, type FakeStep } from "../../src/testing/index.ts"
import { endings, ofType, reportIn, said } from "../support/events.ts"
import { logOf, newSession, play, submit, testEyrie, turn, waitFor } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { isAlive } from "../support/processes.ts"

const MiB = 1024 * 1024
const env = { CLAUDECODE: "1", EYRIE_TOKEN: "a-daemon-token-0123456789abcdef01" }

layer(testEyrie({ claude: "fake", env, limits: { lineBytes: MiB } }), { excludeTestServices: true })(
  "an agent",
  (it) => {
    const deaths: Record<string, [FakeStep, string]> = {
      "a broken frame": [{ stdout: '{"type":"assistant",\n' }, "not valid JSON"],
      "a line past the limit": [{ tool: "Read", output: "x", repeat: 2 * MiB }, "EYRIE_MAX_LINE_BYTES"],
      "an early end of stdout": [{ closeStdout: true }, "closed its pipes"],
      "a clean exit with no result": [{ exit: 0 }, "exited before it finished"],
      "a bad exit code": [{ exit: 7 }, "code 7"],
      "a signal": [{ exit: "SIGKILL" }, "SIGKILL"],
    }
    for (const [name, [death, cause]] of Object.entries(deaths)) {
      it.effect(`fails one run by ${name}, with the last 4 KB of stderr, and is resumed`, () =>
        Effect.gen(function* () {
          const { id } = yield* newSession({ mode: "allow-all" })
          const noise = [{ stderr: "-", repeat: 10_000 }, { stderr: "the end" }]
          const failed = yield* play(id, { report: true }, ...noise, death, { wait: "interrupt" })
          const error = {
            kind: "runtime",
            message: expect.stringContaining(cause),
            stderrTail: "the end".padStart(4096, "-"),
          }
          expect(ofType(failed, "run.completed")).toMatchObject([{ status: "failed", error }])
          expect(isAlive(reportIn(failed).pid)).toBe(false)

          expect(reportIn(yield* play(id, { report: true })).args).toContain("--resume")
          expect(brokenGuarantees(yield* logOf(id))).toEqual([])
        }),
      )
    }

    it.effect("that dies before it reads its prompt still gives a run that starts and ends", () =>
      Effect.gen(function* () {
        const { id } = yield* newSession({ env: fakeStartup({ start: [{ stderr: "unknown option" }, { exit: 1 }] }) })
        const events = yield* turn(id, "x".repeat(MiB))
        expect(events.filter((event) => event.type.startsWith("run."))).toMatchObject([
          { type: "run.started" },
          { type: "run.completed", status: "failed", error: { stderrTail: "unknown option" } },
        ])
      }),
    )

    it.effect("may print banners, flood stderr, and send lines of unknown types", () =>
      Effect.gen(function* () {
        const start = [{ stderr: "x", repeat: 10 * MiB }, { stdout: "Welcome\nto the\nwrapper\n\n" }]
        const { id } = yield* newSession({ env: fakeStartup({ start }) })
        yield* play(
          id,
          { line: { type: "rate_limit_event", rate_limit_info: { status: "allowed", overageStatus: "rejected" } } },
          { line: { type: "invented", payload: [1] } },
          { say: "Fine" },
        )
        const log = yield* logOf(id)
        expect(ofType(log, "notice").map((notice) => notice.message)).toEqual(["Welcome", "to the", "wrapper"])
        expect([said(log), endings(log)]).toEqual([["Fine"], ["completed"]])
      }),
    )

    it.effect("that ignores an interrupt and SIGTERM is killed with its children, and the run is cancelled", () =>
      Effect.gen(function* () {
        const sessions = yield* Sessions
        const { id } = yield* newSession()
        yield* submit(id, fakeScript([{ orphans: 2 }, { deaf: true }, { report: true }, { wait: "interrupt" }]))
        const { pid, orphans } = reportIn([yield* waitFor(id, "message.completed")])
        yield* Effect.replicateEffect(sessions.interrupt(id), 3, { concurrency: "unbounded" })
        expect([pid, ...orphans].map(isAlive)).toEqual([false, false, false])
        expect(said(yield* turn(id, "again"))).toEqual(["ok: again"])
        const log = yield* logOf(id)
        expect(endings(log)).toEqual(["cancelled", "completed"])
        expect(brokenGuarantees(log)).toEqual([])
      }),
    )

    for (const exit of [0, "SIGKILL"] as const) {
      it.effect(`leaves no orphan when it ends by ${exit} between turns`, () =>
        Effect.gen(function* () {
          const { id } = yield* newSession()
          const { orphans } = reportIn(yield* play(id, { orphans: 2 }, { report: true }, { result: {} }, { exit }))
          yield* Sessions.use((sessions) => sessions.remove(id))
          expect(orphans.map(isAlive)).toEqual([false, false])
        }),
      )
    }

    it.effect("sees neither the daemon's token nor that the daemon runs inside Claude Code", () =>
      Effect.gen(function* () {
        const { id } = yield* newSession()
        const report = reportIn(yield* play(id, { report: true }))
        expect(report.env).not.toHaveProperty("CLAUDECODE")
        expect(JSON.stringify(report)).not.toContain(env.EYRIE_TOKEN)
        expect(report.args.join(" ")).not.toContain("bypassPermissions")
      }),
    )
  },
)

layer(testEyrie({ claude: "fake", stallTimeout: "1 second" }), { excludeTestServices: true })(
  "a silent agent",
  (it) => {
    it.effect("is reported to readers, and then fails its run", () =>
      Effect.gen(function* () {
        const { id } = yield* newSession()
        const events = yield* play(id, { wait: "interrupt" })
        expect(ofType(events, "notice").map((notice) => notice.code)).toContain("agent_silent")
        expect(endings(events)).toEqual(["failed: runtime/stalled"])
      }),
    )
  },
)
