import { Effect } from "effect"

/** Variables that choose a test's database: none for SQLite, or a new one on the server that `TEST_POSTGRES` names. */
export const databaseVariables = Effect.suspend((): Effect.Effect<Readonly<Record<string, string>>> => {
  const server = process.env.TEST_POSTGRES
  if (!server) return Effect.succeed({})
  return Effect.flatMap(
    Effect.promise(() => import("./postgres.ts")),
    ({ newCluster }) => newCluster(server),
  )
})
