import { type Migration, statements } from "./migration.ts"

export const connections: Migration = statements(
  `CREATE TABLE connections (
    name TEXT PRIMARY KEY,
    connection TEXT NOT NULL,
    sealed TEXT NOT NULL
  )`,
)
