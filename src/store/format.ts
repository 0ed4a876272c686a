/** A database's format is the number of its last migration. */
import { Effect } from "effect"
import { migrations } from "../../migrations/index.ts"
import { StoreError } from "../domain/errors.ts"

export const newestKnown: number = Math.max(...Object.keys(migrations).map((name) => Number.parseInt(name)))

export const checkFormat = (version: number): Effect.Effect<number, StoreError> =>
  version <= newestKnown
    ? Effect.succeed(version)
    : new StoreError({
        code: "database_too_new",
        message: `The database has format ${version}, and this Eyrie reads up to ${newestKnown}. Upgrade Eyrie.`,
      })
