/**
 * Databases of other versions. formats/ has a database of each released format, and none is ever edited. When a migration
 * is added, `WRITE_FORMAT=1 npm test -- test/store/database` writes one of the new format.
 */
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { gunzipSync, gzipSync } from "node:zlib"
import { NodeServices } from "@effect/platform-node"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { migrations } from "../../migrations/index.ts"
import { Sessions } from "../../src/sessions/sessions.ts"
import { backUp } from "../../src/store/backup.ts"
import { DATABASE_FILE } from "../../src/store/database.ts"
import { fakeScript } from "../../src/testing/index.ts"
import { said } from "../support/events.ts"
import { eyrieInSandbox, logOf, newSession, play, resultOf, submit, waitFor } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { Sandbox } from "../support/sandbox.ts"

const formats = join(import.meta.dirname, "formats")
const newest = `${Object.keys(migrations).at(-1)}.db.gz`
const withSandbox = Effect.provide(Sandbox.layer({ claude: "fake", env: { EYRIE_SECRET_KEY: "00".repeat(32) } }))
const databaseFile = Sandbox.useSync(({ dataDir }) => join(dataDir, DATABASE_FILE))

const restore = Effect.fnUntraced(function* (name: string) {
  mkdirSync((yield* Sandbox).dataDir)
  writeFileSync(yield* databaseFile, gunzipSync(readFileSync(join(formats, name))))
})

/** One finished turn, one that waits for a person, and an input in the queue. */
const leaveWork = Effect.gen(function* () {
  const { id } = yield* newSession({ cwd: "/", key: "fixture", env: { SEALED: "a secret" } })
  yield* play(id, { say: "An osprey" })
  yield* submit(id, fakeScript([{ tool: "Invented" }]))
  yield* waitFor(id, "approval.requested")
  yield* submit(id, "queued")
}).pipe(Effect.provide(eyrieInSandbox()))

if (process.env.WRITE_FORMAT) {
  await Effect.gen(function* () {
    const { dataDir, root } = yield* Sandbox
    yield* leaveWork
    const copy = yield* backUp(dataDir, join(root, "copy"))
    writeFileSync(join(formats, newest), gzipSync(readFileSync(join(copy, DATABASE_FILE))))
  }).pipe(Effect.provide(NodeServices.layer), withSandbox, Effect.runPromise)
}

it("today's format has a fixture", () => expect(readdirSync(formats)).toContain(newest))

it.live.each(readdirSync(formats))("a database of the format %s opens, and its work goes on", (name) =>
  Effect.gen(function* () {
    yield* restore(name)
    yield* Effect.gen(function* () {
      const sessions = yield* Sessions
      const { id } = yield* newSession({ key: "fixture" })
      expect((yield* sessions.list({ q: "osprey" })).items).toMatchObject([{ id }])
      const [queued] = yield* sessions.queued(id)
      const [approval] = yield* sessions.approvals(id)
      yield* sessions.answer(approval?.approvalId ?? "", { decision: "deny" })
      yield* resultOf(id, queued?.inputId ?? "")
      const log = yield* logOf(id)
      expect([said(log), brokenGuarantees(log)]).toEqual([["An osprey", "ok: Continue.", "ok: queued"], []])
    }).pipe(Effect.provide(eyrieInSandbox()))
  }).pipe(withSandbox),
)

it.live("a database of a newer Eyrie is refused, and not a byte of it changes", () =>
  Effect.gen(function* () {
    yield* restore(newest)
    const file = yield* databaseFile
    const database = new DatabaseSync(file)
    // Like any backup it is not in WAL mode, so merely opening it for writing would change it.
    database.exec("INSERT INTO effect_sql_migrations (migration_id, name) VALUES (9999, 'future')")
    database.close()
    const before = readFileSync(file)
    expect(yield* Effect.flip(Effect.provide(Effect.void, eyrieInSandbox()))).toMatchObject({
      code: "database_too_new",
    })
    expect(readFileSync(file).equals(before)).toBe(true)
  }).pipe(withSandbox),
)

it.live("after a stop, the database's own file holds everything", () =>
  Effect.gen(function* () {
    yield* leaveWork
    const log = statSync(`${yield* databaseFile}-wal`, { throwIfNoEntry: false })
    expect(log?.size ?? 0).toBe(0)
  }).pipe(withSandbox),
)
