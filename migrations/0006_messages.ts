import { inCommitOrder, wordIndex } from "./dialects.ts"
import { type Migration, statements } from "./migration.ts"

export const messages: Migration = statements(
  // A row only points into `events`. `seq` is its place, `body_seq` holds its text, and `end_seq` a tool's result.
  `CREATE TABLE messages (
    position INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    id TEXT NOT NULL,
    role TEXT NOT NULL,
    nested INTEGER NOT NULL,
    body_seq INTEGER NOT NULL,
    end_seq INTEGER,
    UNIQUE (session_id, seq)
  )`,
  inCommitOrder("messages"),
  wordIndex,
)
