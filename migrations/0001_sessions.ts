import { announcing, clusterTable, functions, inCommitOrder } from "./dialects.ts"
import { type Migration, statements } from "./migration.ts"

export const sessions: Migration = statements(
  `CREATE TABLE sessions (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    key TEXT UNIQUE,
    parent_id TEXT,
    session TEXT NOT NULL,
    hidden TEXT NOT NULL,
    work TEXT,
    owner TEXT,
    epoch INTEGER NOT NULL DEFAULT 0,
    unfinished INTEGER NOT NULL DEFAULT 0
  )`,
  `CREATE INDEX sessions_parent ON sessions (parent_id) WHERE parent_id IS NOT NULL`,
  `CREATE INDEX sessions_live ON sessions (id) WHERE owner IS NOT NULL OR unfinished = 1`,
  `CREATE TABLE events (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    type TEXT NOT NULL,
    json TEXT NOT NULL,
    UNIQUE (session_id, seq)
  )`,
  `CREATE TABLE deltas (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (session_id, seq)
  ) WITHOUT ROWID`,
  // Runs whose deltas are still stored. A row lives for about a minute.
  `CREATE TABLE ended_runs (session_id TEXT NOT NULL, seq INTEGER NOT NULL, at TEXT NOT NULL)`,
  // A fork's inputs keep the ids that they have in its parent.
  `CREATE TABLE inputs (
    id TEXT NOT NULL,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    idempotency_key TEXT,
    PRIMARY KEY (id, session_id),
    UNIQUE (session_id, idempotency_key)
  )`,
  `CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    decision TEXT
  )`,
  `CREATE INDEX approvals_session ON approvals (session_id)`,
  `CREATE INDEX approvals_pending ON approvals (session_id) WHERE decision IS NULL`,
  clusterTable,
  functions,
  inCommitOrder("events"),
  announcing("INSERT", "events", "NEW.session_id", "'*'"),
  announcing("INSERT", "deltas", "NEW.session_id"),
  announcing("DELETE", "sessions", "OLD.id"),
)
