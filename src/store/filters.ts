/** Conditions on a row of `sessions`. Listing and the feed across sessions filter the same way. */
import type { SqlClient, Statement } from "effect/sql"
import type { SessionQuery } from "../domain/session.ts"
import { matchExpression } from "./words.ts"

export const sessionConditions = (sql: SqlClient.SqlClient, query: SessionQuery): Array<Statement.Fragment> => {
  const { label, status, idPrefix, parentId, folder, q } = query
  const startsWith = (text: Statement.Fragment, prefix: string) =>
    sql`substr(${text}, 1, length(${prefix})) = ${prefix}`
  const home = sql`coalesce(sessions.session ->> '$.worktree.repository', sessions.session ->> '$.cwd') || '/'`
  return [
    label !== undefined && sql`EXISTS (SELECT 1 FROM json_each(sessions.session, '$.labels') WHERE value = ${label})`,
    status !== undefined && sql`sessions.session ->> '$.status' = ${status}`,
    idPrefix !== undefined && sql`sessions.id >= ${idPrefix} AND sessions.id < ${`${idPrefix}~`}`,
    parentId !== undefined && sql`sessions.parent_id = ${parentId}`,
    folder !== undefined && startsWith(home, folder.replace(/\/?$/, "/")),
    q !== undefined &&
      sql`(
      instr(lower(coalesce(sessions.session ->> '$.title', '')), lower(${q})) > 0 OR sessions.id IN (
        SELECT session_id FROM message_words CROSS JOIN messages ON messages.position = message_words.rowid
        WHERE message_words MATCH ${matchExpression(q)}))`,
  ].filter((condition) => condition !== false)
}
