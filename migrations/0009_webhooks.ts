import { announcing } from "./dialects.ts"
import { type Migration, statements } from "./migration.ts"

export const webhooks: Migration = statements(
  `CREATE TABLE webhooks (
    id TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    types TEXT NOT NULL,
    sealed_secret TEXT NOT NULL,
    error TEXT,
    created_at TEXT NOT NULL
  )`,
  `CREATE TABLE outbox (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    webhook_id TEXT NOT NULL REFERENCES webhooks (id) ON DELETE CASCADE,
    failures INTEGER NOT NULL DEFAULT 0,
    due_at TEXT NOT NULL,
    PRIMARY KEY (session_id, seq, webhook_id)
  )`,
  `CREATE INDEX outbox_due ON outbox (webhook_id, due_at)`,
  announcing("INSERT", "outbox", "'outbox'"),
)
