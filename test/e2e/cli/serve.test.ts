import { once } from "node:events"
import { createServer } from "node:http"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { fakeScript } from "../../../src/testing/index.ts"
import { sandboxProcesses } from "../../support/processes.ts"
import { Sandbox } from "../../support/sandbox.ts"
import { runEyrie, startEyrie } from "../../support/spawn.ts"
import { eventually } from "../../support/wait.ts"
import { jsonOf, localDaemon } from "./support.ts"

const sandboxed = Effect.provide(Sandbox.layer({ claude: "fake" }))

it.live.each(["SIGINT", "SIGTERM", "SIGHUP"] as const)(
  "%s stops it in mid-turn, with a reader, leaving no process",
  (signal) =>
    Effect.gen(function* () {
      const { cwd } = yield* Sandbox
      const daemon = yield* localDaemon
      yield* Effect.promise(async () => {
        const { id } = await daemon.client.sessions.create({ cwd, title: "t" })
        const reader = daemon.client.sessions.run(id, {
          text: fakeScript([{ orphans: 1 }, { say: "Hi", stall: true }]),
        })
        while ((await reader.next()).value.type !== "message.delta");
      })
      const { code, stdout, stderr } = yield* daemon.stop(signal)
      expect({ code, ready: stdout.split("\n")[0] }).toEqual({ code: 0, ready: `eyrie listening on ${daemon.url}` })
      expect(JSON.parse(stderr.split("\n")[0] ?? "")).toMatchObject({ level: "INFO", message: "A run started" })
      expect(yield* sandboxProcesses).toEqual([])
    }).pipe(sandboxed),
)

it.live("refuses a folder or a port that is taken", () =>
  Effect.gen(function* () {
    const { root } = yield* Sandbox
    const { url } = yield* localDaemon
    const { port } = new URL(url)
    const refusal = (cause: string) => ({ code: 2, signal: null, stdout: "", stderr: expect.stringContaining(cause) })
    expect(yield* runEyrie(["serve", "--port", "0"])).toEqual(refusal(`, at ${url}.`))
    expect(yield* runEyrie(["serve", "--port", port, "--data-dir", join(root, "other")])).toEqual(
      refusal(`port ${port}`),
    )
  }).pipe(sandboxed),
)

it.live("once it is killed, nothing goes to whoever takes its port, and a reader finds the next daemon", () =>
  Effect.gen(function* () {
    const { cwd } = yield* Sandbox
    const first = yield* localDaemon
    const { id } = yield* Effect.promise(() => first.client.sessions.create({ cwd, title: "before" }))
    const tail = yield* startEyrie(["sessions", "tail", id, "--json"])
    yield* tail.printed(/session.created/)
    yield* first.stop("SIGKILL")

    const requests: Array<unknown> = []
    const stranger = createServer((request, response) => void (requests.push(request.url), response.end()))
    yield* Effect.addFinalizer(() => Effect.sync(() => stranger.close().closeAllConnections()))
    yield* Effect.promise(() => once(stranger.listen(Number(new URL(first.url).port), "127.0.0.1"), "listening"))
    expect(yield* jsonOf("sessions", "ls")).toMatchObject([{ id }])

    const second = yield* localDaemon
    yield* Effect.promise(() => second.client.sessions.update(id, { title: "after" }))
    yield* tail.printed(/"title":"after"/)
    expect(requests).toEqual([])
  }).pipe(sandboxed),
)

it.live("run and tail say on stderr that it has gone, and that it is back", () =>
  Effect.gen(function* () {
    const first = yield* localDaemon
    const turn = yield* startEyrie(["run", "--title", "t", fakeScript([{ say: "Hi", stall: true }])])
    yield* turn.printed(/Hi/)
    const [{ id }] = yield* jsonOf("sessions", "ls")
    const tail = yield* startEyrie(["sessions", "tail", id])
    yield* tail.printed(/Hi/)
    const bothSay = (text: string) =>
      eventually(() => [turn, tail].forEach(({ output }) => expect(output.stderr).toContain(text)))

    const gone = `No Eyrie daemon answers at ${first.url}. Waiting for it to come back…\n`
    yield* first.stop("SIGKILL")
    yield* bothSay(gone)
    yield* localDaemon
    yield* bothSay(`${gone}The daemon is back.\n`)
  }).pipe(sandboxed),
)
