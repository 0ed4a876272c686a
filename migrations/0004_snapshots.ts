import { type Migration, statements } from "./migration.ts"

export const snapshots: Migration = statements(
  `CREATE TABLE snapshots (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    ordinal INTEGER NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (session_id, run_id)
  )`,
)
