import { type Migration, statements } from "./migration.ts"

export const tokens: Migration = statements(
  `CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    session_id TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    token TEXT NOT NULL,
    created_at TEXT NOT NULL
  )`,
  `CREATE INDEX tokens_session ON tokens (session_id)`,
  `CREATE TABLE sign_ins (hash TEXT PRIMARY KEY, expires_at TEXT NOT NULL)`,
)
