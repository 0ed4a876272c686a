import { type Migration, statements } from "./migration.ts"

export const grants: Migration = statements(
  // A grant for a whole workspace has no session, and so outlives the one that made it.
  `CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    session_id TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    workspace TEXT NOT NULL,
    rule TEXT NOT NULL,
    actor TEXT,
    created_at TEXT NOT NULL
  )`,
  `CREATE INDEX grants_session ON grants (session_id, workspace)`,
)
