/** Where queries differ between SQLite and PostgreSQL. migrations/dialects.ts has the same for the schema. */
import { Effect } from "effect"
import type { SqlClient, SqlError, Statement } from "effect/sql"
import { fts5Query, indexable, tsQuery, tsVector } from "./words.ts"

type Fragment = Statement.Fragment

export interface Dialect {
  /** The text at a path such as `worktree.repository` in a column of JSON. Neither argument may come from a user. */
  readonly field: (column: string, path: string) => Fragment
  readonly hasLabel: (label: string) => Fragment
  /** Whether `part` occurs in `text`, in any letter case. */
  readonly contains: (text: Fragment, part: string) => Fragment
  /** A condition on a row of `message_words`. */
  readonly hasWords: (query: string) => Fragment
  readonly addWords: (position: number, text: string) => Effect.Effect<unknown, SqlError.SqlError>
  readonly placeholder: (index: number) => string
  /** Ends a SELECT whose rows must stay as they are until the transaction ends. SQLite has one writer anyway. */
  readonly keepRows: string
  /** A number that changes when another process commits. PostgreSQL announces that itself. */
  readonly dataVersion?: Effect.Effect<unknown, SqlError.SqlError>
  /** Whether the database is across a network, where a statement may never be answered. */
  readonly isRemote: boolean
}

const sqlite = (sql: SqlClient.SqlClient): Dialect => ({
  field: (column, path) => sql`(${sql.literal(`${column} ->> '$.${path}'`)})`,
  hasLabel: (label) => sql`EXISTS (SELECT 1 FROM json_each(sessions.session, '$.labels') WHERE value = ${label})`,
  contains: (text, part) => sql`instr(lower(${text}), lower(${part})) > 0`,
  hasWords: (query) => sql`message_words MATCH ${fts5Query(query)}`,
  addWords: (position, text) => sql`INSERT INTO message_words (rowid, text) VALUES (${position}, ${indexable(text)})`,
  placeholder: () => "?",
  keepRows: "",
  dataVersion: Effect.map(sql`PRAGMA data_version`, ([row]) => row?.data_version),
  isRemote: false,
})

const postgres = (sql: SqlClient.SqlClient): Dialect => ({
  field: (column, path) => sql`(${sql.literal(`readable(${column}) #>> '{${path.replaceAll(".", ",")}}'`)})`,
  hasLabel: (label) => sql`(readable(sessions.session) -> 'labels') @> readable(${JSON.stringify([label])})`,
  contains: (text, part) => sql`strpos(lower(${text} COLLATE "C"), lower(${part} COLLATE "C")) > 0`,
  hasWords: (query) => sql`message_words.words @@ ${tsQuery(query)}::tsquery`,
  addWords: (position, text) =>
    sql`INSERT INTO message_words VALUES (${position}, ${tsVector(text)}::tsvector) ON CONFLICT DO NOTHING`,
  placeholder: (index) => `$${index + 1}`,
  keepRows: "FOR NO KEY UPDATE",
  isRemote: true,
})

export const dialectOf = (sql: SqlClient.SqlClient): Dialect =>
  sql.onDialectOrElse({ pg: () => postgres(sql), orElse: () => sqlite(sql) })
