/** `eyrie migrate`: holds the data folder, so that no daemon writes to it, and copies its database. */
import { Effect } from "effect"
import { migrateToPostgres } from "../../cluster/migrate.ts"
import { settingsLayer } from "../../settings.ts"
import { done } from "../command.ts"
import type { Outcome } from "../outcome.ts"
import { claimFolder } from "./address.ts"
import { openSite } from "./site.ts"

export const migrate: Outcome = Effect.gen(function* () {
  const site = yield* openSite(false)
  yield* claimFolder(site.dataDir)
  const { sessions, events } = yield* Effect.provide(migrateToPostgres, settingsLayer(site))
  yield* done(`Copied ${sessions} sessions and ${events} events. Every node needs ${site.dataDir}, at that path.`)
}).pipe(Effect.scoped)
