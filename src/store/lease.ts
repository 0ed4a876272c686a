/** The right to write to a session. Each claim raises the epoch, and so ends every earlier lease. */
import { Effect } from "effect"
import type { SqlClient } from "effect/sql"
import { StoreError } from "../domain/errors.ts"
import { dialectOf } from "./dialect.ts"
import { orStoreError } from "./errors.ts"

export interface Lease {
  readonly sessionId: string
  readonly epoch: number
}

/** Fails if the lease has ended. Within a transaction, no claim can succeed between this and the commit. */
export const checkLease = (sql: SqlClient.SqlClient, { sessionId, epoch }: Lease): Effect.Effect<unknown, StoreError> =>
  sql`SELECT 1 FROM sessions WHERE id = ${sessionId} AND epoch = ${epoch} ${sql.literal(dialectOf(sql).keepRows)}`.pipe(
    orStoreError,
    Effect.filterOrFail(
      (rows) => rows.length > 0,
      () =>
        new StoreError({
          code: "session_lost",
          message: `The session ${sessionId} was removed, or has a new owner. Send the request again.`,
        }),
    ),
  )
