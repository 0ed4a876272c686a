import { Effect, Semaphore } from "effect"
import type { SqlClient, SqlError } from "effect/sql"

// The pragma belongs to the connection, so two durable writes must not overlap.
const turn = Semaphore.makeUnsafe(1)

/** Runs writes as one transaction that is on the disk when it ends. Not for use inside another transaction. */
export const durably = <A, E, R>(
  sql: SqlClient.SqlClient,
  writes: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | SqlError.SqlError, R> =>
  sql.onDialectOrElse({
    sqlite: () =>
      Effect.acquireUseRelease(
        // SQLite applies this pragma as it prepares the statement, so a cached statement would do nothing.
        sql`PRAGMA synchronous = FULL`.unprepared,
        () => sql.withTransaction(writes),
        () => Effect.ignore(sql`PRAGMA synchronous = NORMAL`.unprepared),
      ).pipe(turn.withPermits(1)),
    orElse: () => sql.withTransaction(writes),
  })
