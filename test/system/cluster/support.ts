/** Real nodes on one database, and ways to tell which of them runs a session. */
import { join } from "node:path"
import { Context, Effect, Layer } from "effect"
import type { Client, Event } from "../../../src/client/index.ts"
import { newCluster, query, startPostgres } from "../../support/postgres.ts"
import { connect } from "../../support/remote.ts"
import { Sandbox, type SandboxOptions } from "../../support/sandbox.ts"
import { startDaemon } from "../../support/spawn.ts"
import { eventually } from "../../support/wait.ts"

export class Postgres extends Context.Service<Postgres>()("test/Postgres", { make: startPostgres }) {
  static readonly layer = Layer.effect(this, this.make)
}

/** A sandbox whose Eyries share a new database. */
export const clusterSandbox = (options: SandboxOptions = { claude: "fake" }) =>
  Layer.unwrap(
    Postgres.use(({ url }) =>
      Effect.map(newCluster(url), (env) => Sandbox.layer({ ...options, env: { ...env, ...options.env } })),
    ),
  )

export const rowsOf = (text: string) => Sandbox.use(({ env }) => query(env.EYRIE_DATABASE_URL ?? "", text))

/** Nodes with the same `folder` share a data folder. */
export const startNode = Effect.fnUntraced(function* (folder: string, env: Record<string, string> = {}) {
  const daemon = yield* startDaemon({ env: { EYRIE_DATA_DIR: join((yield* Sandbox).root, folder), ...env } })
  return { ...daemon, ...(yield* connect(daemon)) }
})
export type Node = Effect.Success<ReturnType<typeof startNode>>

/** Waits until every shard is held, by this many nodes. */
export const settled = (nodes: number) =>
  eventually(
    rowsOf(`SELECT 1 FROM pg_locks JOIN pg_database ON oid = database
      WHERE locktype = 'advisory' AND objsubid = 2 AND datname = current_database()
      GROUP BY pid HAVING count(*) BETWEEN ${120 / nodes - 1} AND ${120 / nodes + 1}`).pipe(
      Effect.filterOrFail((holders) => holders.length === nodes),
    ),
  )

/** The one node that has logged a run of this session, and another. */
export const ownerOf = Effect.fnUntraced(function* (nodes: ReadonlyArray<Node>, id: string) {
  const owner = yield* eventually(() => {
    const startedAt = (node: Node) =>
      node.output.stderr.split("\n").filter((line) => line.includes(id) && /run started/i.test(line))
    const found = nodes.filter((node) => startedAt(node).length > 0)
    if (found.length !== 1 || !found[0]) throw new Error(`${found.length} nodes have run ${id}`)
    return found[0]
  })
  const [other = owner] = nodes.filter((node) => node !== owner)
  return { owner, other }
})

/** Reads a session's stream into `seen`, from where that ends, until an event passes the test. */
export const readInto = (client: Client, id: string, seen: Array<Event>, isLast: (event: Event) => boolean) =>
  Effect.promise(async (signal) => {
    for await (const event of client.sessions.events(id, { after: seen.at(-1)?.seq, signal })) {
      seen.push(event)
      if (isLast(event)) return
    }
  })
