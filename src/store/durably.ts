/** Waiting for the disk, which only what a reply depends on does. */
import { open } from "node:fs/promises"
import type { SqliteClient } from "@effect/sql-sqlite-node"
import { Effect } from "effect"
import type { SqlClient, SqlError } from "effect/sql"
import type { StoreError } from "../domain/errors.ts"
import { storeError } from "./errors.ts"

/**
 * Ends when all that was committed before it is on the disk. SQLite would sync its write-ahead log on the event loop, and
 * so hold up every session. It keeps no lock on that file, which a `close` would drop. PostgreSQL syncs each commit.
 */
export const syncCommits = (sql: SqlClient.SqlClient): Effect.Effect<void, StoreError> =>
  sql.onDialectOrElse({
    sqlite: () =>
      Effect.acquireUseRelease(
        Effect.tryPromise(() =>
          open(`${(sql as SqlClient.SqlClient & SqliteClient.SqliteClient).config.filename}-wal`, "r+"),
        ),
        (file) => Effect.tryPromise(() => file.datasync()),
        (file) => Effect.tryPromise(() => file.close()),
      ).pipe(Effect.mapError(storeError)),
    orElse: () => Effect.void,
  })

/** Runs writes as one transaction that is on the disk when it ends. Not for use inside another transaction. */
export const durably = <A, E, R>(
  sql: SqlClient.SqlClient,
  writes: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | SqlError.SqlError | StoreError, R> => Effect.tap(sql.withTransaction(writes), syncCommits(sql))
