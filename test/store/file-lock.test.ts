import { NodeServices } from "@effect/platform-node"
import { assert, it } from "@effect/vitest"
import { Effect, FileSystem } from "effect"
import { isLocked, tryLock } from "../../src/store/file-lock.ts"

it.effect("a lock has one holder, and no file beside it for a crash to leave", () =>
  Effect.gen(function* () {
    const fs = yield* FileSystem.FileSystem
    const folder = yield* fs.makeTempDirectoryScoped({ prefix: "eyrie-test-" })
    const path = `${folder}/lock`
    yield* Effect.scoped(
      Effect.gen(function* () {
        assert.deepStrictEqual([yield* tryLock(path), yield* tryLock(path), yield* isLocked(path)], [true, false, true])
        assert.deepStrictEqual(yield* fs.readDirectory(folder), ["lock"])
      }),
    )
    assert.isFalse(yield* isLocked(path))
  }).pipe(Effect.provide(NodeServices.layer)),
)
