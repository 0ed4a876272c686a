import { type Migration, statements } from "./migration.ts"

export const spending: Migration = statements(
  // What a session spent stays in the totals when the session is removed.
  `CREATE TABLE spending (
    session_id TEXT REFERENCES sessions (id) ON DELETE SET NULL,
    hour TEXT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    cost_usd DOUBLE PRECISION NOT NULL,
    UNIQUE (session_id, hour)
  )`,
  `CREATE INDEX spending_hour ON spending (hour)`,
)
