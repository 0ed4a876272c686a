import { Effect } from "effect"
import { SqlClient, type SqlError } from "effect/sql"
import { inPostgres, type PerDialect } from "./dialects.ts"

export type Migration = Effect.Effect<void, SqlError.SqlError, SqlClient.SqlClient>

/** One statement a string, written for SQLite, whose driver silently drops all but the first of several. */
export const statements = (...all: ReadonlyArray<string | PerDialect>): Migration =>
  SqlClient.SqlClient.use((sql) => {
    const texts = sql.onDialectOrElse({
      pg: () => all.flatMap((it) => (typeof it === "string" ? inPostgres(it) : it.pg)),
      orElse: () => all.flatMap((it) => (typeof it === "string" ? it : (it.sqlite ?? []))),
    })
    return Effect.forEach(texts, (text) => sql.unsafe(text), { discard: true })
  })
