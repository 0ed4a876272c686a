/** The stored state of each run that may have written files. */
import { Effect, Schema } from "effect"
import { SqlClient } from "effect/sql"
import type { StoreError } from "../domain/errors.ts"
import { durably } from "../store/durably.ts"
import { orStoreError } from "../store/errors.ts"
import { Edit } from "./edits.ts"
import { Snapshot } from "./snapshot.ts"

export const RunRecord = Schema.TaggedUnion({
  Open: { root: Schema.String, snapshot: Snapshot },
  Failed: { code: Schema.String, message: Schema.String },
  Closed: { root: Schema.String, edits: Schema.Array(Edit) },
  Reverted: { root: Schema.String, edits: Schema.Array(Edit) },
})
export type RunRecord = typeof RunRecord.Type

const decodeRows = Schema.decodeUnknownEffect(Schema.Array(Schema.Struct({ json: Schema.fromJsonString(RunRecord) })))

/** Oldest first: a session's records, or that of one run. */
export const readRecords: (
  sessionId: string,
  runId?: string,
) => Effect.Effect<Array<RunRecord>, StoreError, SqlClient.SqlClient> = Effect.fnUntraced(function* (
  sessionId: string,
  runId?: string,
) {
  const sql = yield* SqlClient.SqlClient
  const ofRun = runId === undefined ? sql`` : sql`AND run_id = ${runId}`
  const rows = yield* sql`SELECT json FROM snapshots WHERE session_id = ${sessionId} ${ofRun} ORDER BY ordinal`
  return (yield* decodeRows(rows)).map((row) => row.json)
}, orStoreError)

export const writeRecord = (
  sessionId: string,
  runId: string,
  record: RunRecord,
): Effect.Effect<void, StoreError, SqlClient.SqlClient> =>
  SqlClient.SqlClient.use((sql) => {
    const write = sql`
      INSERT INTO snapshots (session_id, run_id, ordinal, json)
      VALUES (${sessionId}, ${runId}, (SELECT count(*) FROM snapshots WHERE session_id = ${sessionId}), ${JSON.stringify(record)})
      ON CONFLICT (session_id, run_id) DO UPDATE SET json = excluded.json`
    // Only a revert is answered with a reply.
    return record._tag === "Reverted" ? durably(sql, write) : write
  }).pipe(Effect.asVoid, orStoreError)
