// Sources in the daemon as users run it, with the real Claude CLI.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { script } from "../../src/testing/index.ts"
import { unruly } from "../sources/support/pool.ts"
import { guardedServer } from "../sources/support/web.ts"
import { ofType } from "../support/events.ts"
import { isAlive } from "../support/processes.ts"
import { connect } from "../support/remote.ts"
import { Sandbox } from "../support/sandbox.ts"
import { runEyrie, startDaemon, startEyrie } from "../support/spawn.ts"
import { eventually } from "../support/wait.ts"

it.live("serves twenty agents from one server process, which dies with a daemon that is killed", () =>
  Effect.gen(function* () {
    const daemon = yield* startDaemon({ env: { EYRIE_MAX_PROCESSES: "4" } })
    const { client, begin } = yield* connect(daemon)
    const { definition, journal } = unruly("shared", (yield* Sandbox).root, { default: true })
    yield* Effect.promise(() => client.sources.add(definition))
    const answerOf = (tool: string) =>
      Effect.map(begin(script([{ tool, input: {} }]), "run.completed", { mode: "allow-all" }), ({ seen }) =>
        Number(ofType(seen, "tool.completed")[0]?.output),
      )

    const pids = yield* Effect.replicateEffect(answerOf("mcp__shared__pid"), 20, { concurrency: 4 })
    expect(journal()).toEqual(["start", ...Array(20).fill("pid")])
    const family = [...new Set(pids), yield* answerOf("mcp__shared__orphan")]
    expect(family.map(isAlive)).toEqual([true, true])
    yield* daemon.stop("SIGKILL")
    yield* eventually(() => expect(family.map(isAlive)).toEqual([false, false]))
  }).pipe(Effect.provide(Sandbox.layer())),
)

it.live("signs in from the command line through the daemon's callback, and stays signed in after a restart", () =>
  Effect.gen(function* () {
    const server = yield* guardedServer()
    const daemon = yield* startDaemon()
    const env = { EYRIE_URL: daemon.url, EYRIE_TOKEN: daemon.token }
    expect(yield* runEyrie(["sources", "add", "docs", server.url], { env })).toMatchObject({ code: 0 })
    const login = yield* startEyrie(["sources", "login", "docs"], { env })
    const [page] = yield* login.printed(/http\S+(?=\n)/)
    const headers = { "sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate" }
    expect(yield* Effect.promise(async () => (await fetch(page, { headers })).text())).toMatch(/Signed in to "?docs/)
    expect(yield* login.finished).toMatchObject({ code: 0 })

    yield* daemon.stop("SIGKILL")
    server.state.access.clear()
    const { stdout } = yield* runEyrie(["sources", "test", "docs", "--json"])
    expect(JSON.parse(stdout)).toMatchObject({ state: "ready", tools: ["whoami", "wait"] })
    expect(server.grants).toEqual(["authorization_code", "refresh_token"])
  }).pipe(Effect.provide(Sandbox.layer())),
)
