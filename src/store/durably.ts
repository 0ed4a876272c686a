/** Waiting for the disk, which only what a reply depends on does. */
import { open } from "node:fs/promises"
import type { SqliteClient } from "@effect/sql-sqlite-node"
import { Effect } from "effect"
import type { SqlClient, SqlError } from "effect/sql"
import { StoreError } from "../domain/errors.ts"
import { innermost } from "./errors.ts"

const unsynced = (cause: unknown) =>
  new StoreError({
    code: "store_failed",
    message: `The change is made, but a power cut could undo it, for the disk did not confirm it: ${innermost(cause)}`,
  })

/** SQLite would do this on the event loop, and so hold up every session. It has no lock on the file for a close to drop. */
const syncWriteAheadLog = ({ config }: SqliteClient.SqliteClient) =>
  Effect.acquireUseRelease(
    Effect.tryPromise(() => open(`${config.filename}-wal`, "r+")),
    (file) => Effect.tryPromise(() => file.datasync()),
    (file) => Effect.tryPromise(() => file.close()),
  )

/** Ends when all that was committed before it is on the disk. PostgreSQL syncs each commit itself. */
export const syncCommits = (sql: SqlClient.SqlClient): Effect.Effect<void, StoreError> =>
  sql.onDialectOrElse({
    sqlite: () => Effect.mapError(syncWriteAheadLog(sql as SqlClient.SqlClient & SqliteClient.SqliteClient), unsynced),
    orElse: () => Effect.void,
  })

/** Runs writes as one transaction that is on the disk when it ends. Not for use inside another transaction. */
export const durably = <A, E, R>(
  sql: SqlClient.SqlClient,
  writes: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | SqlError.SqlError | StoreError, R> => Effect.tap(sql.withTransaction(writes), syncCommits(sql))
