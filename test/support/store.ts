import { NodeServices } from "@effect/platform-node"
import { Effect, FileSystem, Layer } from "effect"
import { type SettingsOptions, settingsLayer } from "../../src/settings.ts"
import { Blobs } from "../../src/store/blobs.ts"
import { SqliteDatabase } from "../../src/store/database.ts"

/** Settings, a migrated database and blobs in a temporary home, with a made-up environment. */
export const testStore = (options: SettingsOptions = {}) =>
  Layer.mergeAll(SqliteDatabase, Blobs.layer).pipe(
    Layer.provideMerge(
      Layer.unwrap(
        Effect.gen(function* () {
          const home = yield* (yield* FileSystem.FileSystem).makeTempDirectoryScoped({ prefix: "eyrie-test-" })
          return settingsLayer({ ...options, env: { HOME: home, PATH: "/usr/bin:/bin", ...options.env } })
        }),
      ),
    ),
    Layer.provideMerge(NodeServices.layer),
  )
