/** Where a command works: among the user's own folders and variables, or among those made up for a demo. */
import { resolve } from "node:path"
import { Effect } from "effect"
import type { Environment } from "../../domain/settings.ts"
import { defaultDataDir } from "../../settings.ts"
import { env } from "../environment.ts"
import { DataDir } from "../flags.ts"

export interface Site {
  readonly dataDir: string
  readonly env: Environment
  readonly cwd: string
}

export const openSite = Effect.fnUntraced(function* (isDemo: boolean) {
  const chosen = yield* DataDir
  const site: Site = isDemo
    ? yield* Effect.flatMap(
        Effect.promise(() => import("./demo.ts")),
        ({ demoSite }) => demoSite,
      )
    : { dataDir: resolve(defaultDataDir(env)), env, cwd: process.cwd() }
  // A folder on the command line wins over a daemon in the environment.
  return chosen === undefined ? site : { ...site, dataDir: chosen, env: { ...site.env, EYRIE_URL: undefined } }
})
