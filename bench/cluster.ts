/** The cluster figures of docs/performance.md. It needs Node 24, a build, `postgres` on PATH and a quiet machine. */
import { NodeRuntime } from "@effect/platform-node"
import { Array as Arr, Console, Duration, Effect } from "effect"
import type { Event } from "../src/client/index.ts"
import { fakeScript } from "../src/testing/index.ts"
import { Sandbox } from "../test/support/sandbox.ts"
import {
  clusterSandbox,
  type Node,
  ownerOf,
  Postgres,
  readInto,
  settled,
  startNode,
} from "../test/system/cluster/support.ts"
import { quantile } from "./measure.ts"

const SESSIONS = 6

const hasEnded = ({ type }: Event) => type === "run.completed"

type Nodes = Arr.NonEmptyReadonlyArray<Node>

const startNodes = Effect.fnUntraced(function* (count: number) {
  const nodes: Nodes = [yield* startNode("data"), ...(yield* Effect.replicateEffect(startNode("data"), count - 1))]
  return yield* Effect.as(settled(count), nodes)
})

/** Agents print whole messages of 20 deltas as fast as they are read. Each session has a reader, on each node in turn. */
const throughput = Effect.fnUntraced(function* (nodes: Nodes) {
  const text = fakeScript(Arr.replicate({ say: "{n} ", repeat: 20 }, 500))
  const sessions = yield* Effect.forEach(Arr.range(0, SESSIONS - 1), (index) => {
    const { begin, client } = nodes[index % nodes.length] ?? nodes[0]
    return Effect.map(begin("hello", "run.completed"), (begun) => ({ ...begun, client }))
  })
  const flood = Effect.fnUntraced(function* ({ client, id, seen }: (typeof sessions)[number]) {
    const before = seen.length
    yield* Effect.promise(() => client.sessions.submit(id, { text }))
    yield* readInto(client, id, seen, hasEnded)
    return seen.length - before
  })
  const [time, counts] = yield* Effect.timed(Effect.forEach(sessions, flood, { concurrency: "unbounded" }))
  const perSecond = (count: number) => Math.round(count / Duration.toSeconds(time))
  return `${perSecond(counts.reduce((a, b) => a + b))} events/s from ${perSecond(SESSIONS * 500 * 20)} deltas/s`
})

/** From an event's `at`, which is before its commit, until a reader has it. */
const latency = Effect.fnUntraced(function* (nodes: Nodes) {
  const { id, seen } = yield* nodes[0].begin("hello", "run.completed")
  const { owner, other } = yield* ownerOf(nodes, id)
  const delaysAt = ({ client }: Node) => {
    const delays: Array<number> = []
    const note = (event: Event) => {
      if (event.type === "message.delta") delays.push(performance.timeOrigin + performance.now() - Date.parse(event.at))
      return hasEnded(event)
    }
    return Effect.map(readInto(client, id, [...seen], note), () => `${quantile(delays, 0.5).toFixed(1)} ms`)
  }
  const text = fakeScript([{ wait: 200 }, { say: "{n} ", repeat: 200, delayMs: 20 }])
  yield* Effect.promise(() => owner.client.sessions.submit(id, { text }))
  const [here, there] = yield* Effect.forEach(Arr.dedupeWith([owner, other], Object.is), delaysAt, { concurrency: 2 })
  return `to a reader: ${here}${there ? `, on another node ${there}` : ""}`
})

const measure = (name: string, nodes: Nodes) =>
  Effect.flatMap(Effect.all([throughput(nodes), latency(nodes)]), (figures) =>
    Console.log(`${name}: ${figures.join("; ")}`),
  )

/** Until the turn runs again, with no request to wake it. */
const takeover = Effect.fnUntraced(function* (signal: NodeJS.Signals) {
  const nodes = yield* startNodes(3)
  const { id, seen } = yield* nodes[0].begin(fakeScript([{ say: "Busy", stall: true }]), "message.delta")
  const { owner, other } = yield* ownerOf(nodes, id)
  process.kill(owner.pid, signal)
  const [time] = yield* Effect.timed(readInto(other.client, id, seen, ({ type }) => type === "run.started"))
  yield* owner.stop("SIGKILL")
  yield* Console.log(`A turn goes on ${Duration.toSeconds(time).toFixed(1)} s after ${signal}`)
})

const inCluster = <A, E, R>(trial: Effect.Effect<A, E, R>) => Effect.provide(Effect.scoped(trial), clusterSandbox())

Effect.gen(function* () {
  yield* Effect.flatMap(startNode("data"), (node) => measure("SQLite", [node])).pipe(
    Effect.scoped,
    Effect.provide(Sandbox.layer({ claude: "fake" })),
  )
  for (const count of [1, 2, 3])
    yield* inCluster(Effect.flatMap(startNodes(count), (nodes) => measure(`PostgreSQL, ${count} nodes`, nodes)))
  for (const signal of ["SIGKILL", "SIGSTOP", "SIGTERM"] as const) yield* inCluster(takeover(signal))
}).pipe(Effect.provide(Postgres.layer), NodeRuntime.runMain)
