import { NodeServices } from "@effect/platform-node"
import { Clock, Effect, FileSystem, Layer } from "effect"
import { Settings } from "../../src/domain/settings.ts"
import { type SettingsOptions, settingsLayer } from "../../src/settings.ts"
import { Blobs } from "../../src/store/blobs.ts"
import { SqliteDatabase } from "../../src/store/database.ts"
import { postgresDatabase } from "../../src/store/postgres.ts"
import { databaseVariables } from "./database.ts"

/** The pool's timers must not tick through the years that a test clock jumps. */
const RealTime = Layer.succeed(Clock.Clock, Clock.Clock.defaultValue())

const Database = Layer.unwrap(
  Settings.useSync(({ env }) =>
    env.EYRIE_DATABASE_URL ? Layer.provide(postgresDatabase(env.EYRIE_DATABASE_URL), RealTime) : SqliteDatabase,
  ),
)

/** Settings, a migrated database and blobs in a temporary home, with a made-up environment. */
export const testStore = (options: SettingsOptions = {}) =>
  Layer.mergeAll(Database, Blobs.layer).pipe(
    Layer.provideMerge(
      Layer.unwrap(
        Effect.gen(function* () {
          const home = yield* (yield* FileSystem.FileSystem).makeTempDirectoryScoped({ prefix: "eyrie-test-" })
          const { EYRIE_DATABASE_URL } = yield* databaseVariables
          return settingsLayer({
            ...options,
            env: { HOME: home, PATH: "/usr/bin:/bin", EYRIE_DATABASE_URL, ...options.env },
          })
        }),
      ),
    ),
    Layer.provideMerge(NodeServices.layer),
  )
