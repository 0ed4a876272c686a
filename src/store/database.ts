/** The SQLite database of a data folder, migrated to today's format. */
import { join } from "node:path"
import { SqliteClient, SqliteMigrator } from "@effect/sql-sqlite-node"
import { Effect, FileSystem, Layer } from "effect"
import { SqlClient, type SqlError } from "effect/sql"
import { migrations } from "../../migrations/index.ts"
import { StoreError } from "../domain/errors.ts"
import { Settings } from "../domain/settings.ts"
import { orStoreError, storeError } from "./errors.ts"
import { checkFormat, newestKnown } from "./format.ts"

export const DATABASE_FILE = "eyrie.db"
/** Left by `eyrie migrate`, so that nobody carries a conversation on in the old copy. */
export const MIGRATED_MARK = "moved-to-postgresql"

/** The database's format, unless it is one that this Eyrie does not know. */
const knownVersion = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  const tables = yield* sql`SELECT 1 FROM sqlite_master WHERE name = 'effect_sql_migrations'`
  if (tables.length === 0) return 0
  const [row] = yield* sql<{ id: number | null }>`SELECT max(migration_id) AS id FROM effect_sql_migrations`
  return yield* checkFormat(row?.id ?? 0)
})

export const readOnlyDatabase = (dataDir: string): Layer.Layer<SqlClient.SqlClient, SqlError.SqlError> =>
  SqliteClient.layer({ filename: join(dataDir, DATABASE_FILE), readonly: true })

const prepare = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  if ((yield* knownVersion) < newestKnown) yield* SqliteMigrator.run({ loader: SqliteMigrator.fromRecord(migrations) })
  // A commit then survives the daemon's death without waiting for the disk. `durably` waits where a reply depends on it.
  yield* sql`PRAGMA synchronous = NORMAL`
  // A checkpoint holds the event loop. Streaming rewrites the same few pages, so a later one has little more to copy.
  yield* sql`PRAGMA wal_autocheckpoint = 5000`
  // Node 20's driver does not do this as it closes. A stop should not wait for another process that uses the file.
  yield* Effect.addFinalizer(() =>
    Effect.ignore(Effect.andThen(sql`PRAGMA busy_timeout = 0`, sql`PRAGMA wal_checkpoint(TRUNCATE)`)),
  )
})

const open = Effect.gen(function* () {
  const { dataDir } = yield* Settings
  const fs = yield* FileSystem.FileSystem
  const mark = join(dataDir, MIGRATED_MARK)
  if (yield* fs.exists(mark)) {
    return yield* new StoreError({
      code: "database_moved",
      message: `${dataDir} was copied to PostgreSQL, and its SQLite file is out of date. Start Eyrie with EYRIE_DATABASE_URL, or delete ${mark} to use that file again.`,
    })
  }
  yield* fs.makeDirectory(dataDir, { recursive: true, mode: 0o700 })
  // Opening it for writing may itself change the file, so a newer one is refused first. There may be none yet.
  yield* knownVersion.pipe(
    Effect.provide(readOnlyDatabase(dataDir)),
    Effect.catchTag("SqlError", () => Effect.void),
  )
  return SqliteClient.layer({ filename: join(dataDir, DATABASE_FILE) })
})

export const SqliteDatabase: Layer.Layer<SqlClient.SqlClient, StoreError, Settings | FileSystem.FileSystem> =
  Layer.effectDiscard(orStoreError(prepare)).pipe(
    Layer.provideMerge(Layer.unwrap(open)),
    Layer.catch((error) => Layer.effectContext(Effect.fail(storeError(error)))),
  )
