/** The load figures of docs/performance.md. It needs Node 24, a build and a quiet machine: `node bench/load.ts`. */
import { get, type IncomingMessage } from "node:http"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { NodeRuntime } from "@effect/platform-node"
import { Array as Arr, Console, Duration, Effect } from "effect"
import { DATABASE_FILE } from "../src/store/database.ts"
import { fakeScript } from "../src/testing/index.ts"
import { peakMemoryBytes, sandboxProcesses } from "../test/support/processes.ts"
import { connect } from "../test/support/remote.ts"
import { Sandbox } from "../test/support/sandbox.ts"
import { startDaemon } from "../test/support/spawn.ts"
import { millisOf, quantile } from "./measure.ts"

const MB = 1_000_000

const interruptBesideFlood = Effect.gen(function* () {
  const { client, begin } = yield* connect(yield* startDaemon())
  const flood = fakeScript(Arr.replicate({ say: "{n} ", repeat: 5000 }, 5000))
  const flooding = yield* begin(flood, "message.delta")
  const { id } = yield* begin("hello", "run.completed")
  const interrupt = Effect.gen(function* () {
    yield* Effect.promise(async () => {
      for await (const event of client.sessions.run(id, { text: fakeScript([{ say: "Busy", stall: true }]) })) {
        if (event.type === "message.delta") break
      }
    })
    return yield* millisOf(Effect.promise(() => client.sessions.interrupt(id)))
  })
  const times = yield* Effect.replicateEffect(interrupt, 100)
  const { state } = yield* Effect.promise(() => client.sessions.get(flooding.id))
  if (state !== "running") return yield* Effect.die("The flood ended before the measurement did.")
  return `An interrupt beside a flood: median ${quantile(times, 0.5).toFixed(0)} ms, worst of 100 ${quantile(times, 1).toFixed(0)} ms`
})

/** A daemon that tells how many bytes of its heap are live. */
const probedDaemon = Effect.fnUntraced(function* (env: Record<string, string> = {}) {
  const daemon = yield* startDaemon({
    env: { ...env, NODE_OPTIONS: `--expose-gc --import ${JSON.stringify(import.meta.resolve("./heap-probe.js"))}` },
  })
  let probes = 0
  const heap = Effect.suspend(() => {
    process.kill(daemon.pid, "SIGUSR2")
    return Effect.map(daemon.printed(new RegExp(`^heap ${++probes}: (\\d+)\n`, "m")), ([, bytes]) => Number(bytes))
  })
  return { daemon, heap, ...(yield* connect(daemon)) }
})

const parkedSessions = Effect.gen(function* () {
  const SESSIONS = 300
  const { heap, begin } = yield* probedDaemon({ EYRIE_IDLE_TIMEOUT: "1", EYRIE_SPARES: "0" })
  const useAndPark = Effect.gen(function* () {
    yield* Effect.replicateEffect(begin("hello", "run.completed"), SESSIONS, { concurrency: 2, discard: true })
    yield* Effect.sleep("3 seconds")
    return { bytes: yield* heap, processes: (yield* sandboxProcesses).length }
  })
  // The first round also pays for compiled code.
  const [before, after] = [yield* useAndPark, yield* useAndPark]
  const each = (after.bytes - before.bytes) / SESSIONS / 1000
  return `A parked session: ${each.toFixed(1)} KB. ${SESSIONS} of them: ${after.processes - before.processes} more processes`
})

const readersThatNeverRead = Effect.gen(function* () {
  const READERS = 20
  const { daemon, heap, client, begin } = yield* probedDaemon()
  const text = fakeScript(Arr.replicate({ say: "x".repeat(100), repeat: 200 }, 1000))
  const { id } = yield* begin(text, "run.completed")
  const before = yield* heap

  const headers = { authorization: `Bearer ${daemon.token}`, accept: "text/event-stream" }
  const stall = Effect.acquireRelease(
    Effect.callback<IncomingMessage>((resume) => {
      get(`${daemon.url}/v1/sessions/${id}/events`, { headers }, (response) => resume(Effect.succeed(response.pause())))
    }),
    (response) => Effect.sync(() => response.destroy()),
  )
  yield* Effect.replicateEffect(stall, READERS)
  yield* Effect.promise(async () => client.sessions.result(id, (await client.sessions.submit(id, { text })).inputId))
  return `A reader that never reads, 80 MB behind: ${(((yield* heap) - before) / READERS / MB).toFixed(2)} MB`
})

const cleanUpAfterKill = Effect.gen(function* () {
  const daemon = yield* startDaemon()
  const { begin } = yield* connect(daemon)
  const stubborn = fakeScript([{ orphans: 2 }, { deaf: true }, { say: "Busy", stall: true }])
  yield* Effect.replicateEffect(begin(stubborn, "message.delta"), 20)
  const gone = Effect.repeat(Effect.delay(sandboxProcesses, "10 millis"), { until: (left) => left.length === 0 })
  const millis = yield* millisOf(Effect.andThen(daemon.stop("SIGKILL"), gone))
  return `After kill -9, 20 agents and their 40 orphans are gone in ${millis.toFixed(0)} ms`
})

/** Copies the folder's one session, with its events, until there are this many. */
const multiply = (dataDir: string, count: number) => {
  const database = new DatabaseSync(join(dataDir, DATABASE_FILE))
  database.exec(`
    WITH RECURSIVE copies (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < ${count})
    INSERT INTO sessions (id, session, hidden)
    SELECT 'ses_' || n, replace(session, id, 'ses_' || n), hidden FROM copies, sessions WHERE position = 1;
    INSERT INTO events (session_id, seq, type, json)
    SELECT id, seq, type, replace(json, session_id, id) FROM sessions CROSS JOIN events WHERE sessions.position > 1`)
  database.close()
}

const manyStoredSessions = Effect.gen(function* () {
  const { root } = yield* Sandbox
  const daemonOn = (count: number) => startDaemon({ env: { EYRIE_DATA_DIR: join(root, String(count)) } })
  const counts = [1, 100_000]
  for (const count of counts) {
    yield* Effect.scoped(
      Effect.flatMap(Effect.flatMap(daemonOn(count), connect), ({ begin }) => begin("hello", "run.completed")),
    )
    if (count > 1) multiply(join(root, String(count)), count)
  }
  const sample = Effect.fnUntraced(function* (count: number) {
    const [duration, daemon] = yield* Effect.timed(daemonOn(count))
    yield* Effect.sleep("1 second")
    return { count, millis: Duration.toMillis(duration), bytes: peakMemoryBytes(daemon.pid) }
  }, Effect.scoped)
  const samples = (yield* Effect.replicateEffect(Effect.forEach(counts, sample), 9)).flat()
  const lines = counts.map((count) => {
    const median = (field: "millis" | "bytes") =>
      quantile(
        samples.flatMap((taken) => (taken.count === count ? taken[field] : [])),
        0.5,
      )
    return `Stored sessions: ${count}. Listening after ${median("millis").toFixed(0)} ms, in ${(median("bytes") / MB).toFixed(0)} MB`
  })
  return lines.join("\n")
})

Effect.forEach(
  [interruptBesideFlood, readersThatNeverRead, cleanUpAfterKill, parkedSessions, manyStoredSessions],
  (measure) =>
    measure.pipe(Effect.flatMap(Console.log), Effect.scoped, Effect.provide(Sandbox.layer({ claude: "fake" }))),
).pipe(NodeRuntime.runMain)
