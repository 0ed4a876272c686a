/** The SQLite database of a data folder, migrated to today's format. */
import { SqliteClient, SqliteMigrator } from "@effect/sql-sqlite-node"
import { Effect, FileSystem, Layer, Path } from "effect"
import { SqlClient } from "effect/sql"
import { migrations } from "../../migrations/index.ts"
import { StoreError } from "../domain/errors.ts"
import { Settings } from "../domain/settings.ts"
import { orStoreError, storeError } from "./errors.ts"

export const DATABASE_FILE = "eyrie.db"

const newestKnown = Math.max(...Object.keys(migrations).map((name) => Number.parseInt(name)))

const storedVersion = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  const tables = yield* sql`SELECT 1 FROM sqlite_master WHERE name = 'effect_sql_migrations'`
  if (tables.length === 0) return 0
  const [row] = yield* sql<{ id: number | null }>`SELECT max(migration_id) AS id FROM effect_sql_migrations`
  return row?.id ?? 0
})

const prepare = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  const version = yield* storedVersion
  if (version > newestKnown) {
    return yield* new StoreError({
      code: "database_too_new",
      message: `The database has format ${version}, and this Eyrie reads up to ${newestKnown}. Upgrade Eyrie.`,
    })
  }
  if (version < newestKnown) yield* SqliteMigrator.run({ loader: SqliteMigrator.fromRecord(migrations) })
  // A commit then survives the daemon's death without waiting for the disk. `durably` waits where a reply depends on it.
  yield* sql`PRAGMA synchronous = NORMAL`
})

const open = Effect.gen(function* () {
  const { dataDir } = yield* Settings
  const fs = yield* FileSystem.FileSystem
  const path = yield* Path.Path
  yield* fs.makeDirectory(dataDir, { recursive: true, mode: 0o700 })
  return SqliteClient.layer({ filename: path.join(dataDir, DATABASE_FILE) })
})

export const SqliteDatabase: Layer.Layer<
  SqlClient.SqlClient,
  StoreError,
  Settings | FileSystem.FileSystem | Path.Path
> = Layer.effectDiscard(orStoreError(prepare)).pipe(
  Layer.provideMerge(Layer.unwrap(open)),
  Layer.catch((error) => Layer.effectContext(Effect.fail(storeError(error)))),
)
