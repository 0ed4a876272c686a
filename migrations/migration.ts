import { Effect } from "effect"
import { SqlClient, type SqlError } from "effect/sql"

export type Migration = Effect.Effect<void, SqlError.SqlError, SqlClient.SqlClient>

/** One statement a string: SQLite's driver silently drops all but the first of several. */
export const statements = (...all: ReadonlyArray<string>): Migration =>
  SqlClient.SqlClient.use((sql) => Effect.forEach(all, (text) => sql.unsafe(text), { discard: true }))
