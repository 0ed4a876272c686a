/** What webhooks have yet to hear. A row is written in the transaction of its event, so neither exists alone. */
import { Effect } from "effect"
import type { SqlClient, SqlError } from "effect/sql"
import type { Event } from "../domain/events.ts"

/** A run that `continues` is not finished. */
export const isForWebhooks = (event: Event): boolean =>
  event.type === "approval.requested" || (event.type === "run.completed" && !event.continues)

export const postToOutbox = (sql: SqlClient.SqlClient, event: Event): Effect.Effect<unknown, SqlError.SqlError> =>
  isForWebhooks(event)
    ? sql`
      INSERT INTO outbox (session_id, seq, webhook_id, due_at)
      SELECT ${event.sessionId}, ${event.seq}, id, ${event.at} FROM webhooks WHERE types LIKE ${`%"${event.type}"%`}`
    : Effect.void
