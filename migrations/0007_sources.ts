import { type Migration, statements } from "./migration.ts"

export const sources: Migration = statements(
  `CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    revision TEXT NOT NULL,
    writes INTEGER NOT NULL DEFAULT 0,
    is_default INTEGER NOT NULL,
    definition TEXT NOT NULL,
    tools TEXT,
    problem TEXT,
    tokens TEXT,
    refreshing_until TEXT
  )`,
  `CREATE UNIQUE INDEX sources_name ON sources (lower(name))`,
  `CREATE TABLE source_sign_ins (
    state TEXT PRIMARY KEY,
    source TEXT NOT NULL REFERENCES sources (name) ON DELETE CASCADE,
    attempt TEXT NOT NULL,
    expires_at TEXT NOT NULL
  )`,
)
