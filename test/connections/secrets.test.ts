import { assert, it } from "@effect/vitest"
import { Effect, FileSystem, Layer, Redacted } from "effect"
import { Secrets } from "../../src/connections/secrets.ts"
import { Settings } from "../../src/domain/settings.ts"
import { testStore } from "../support/store.ts"

const plain = Redacted.make("pässword 🔑")

/** The service as another process on the same data folder would have it. */
const started = Effect.fnUntraced(function* (EYRIE_SECRET_KEY?: string) {
  const settings = Layer.succeed(Settings, { ...(yield* Settings), env: { EYRIE_SECRET_KEY } })
  return yield* Effect.provide(Secrets, Layer.provide(Secrets.layer, settings), { local: true })
})

it.live("processes that first need the key together all get one key, which only its owner can read", () =>
  Effect.gen(function* () {
    const fs = yield* FileSystem.FileSystem
    const keyFile = `${(yield* Settings).dataDir}/secret.key`
    const processes = yield* Effect.replicateEffect(started(), 6)
    assert.isFalse(yield* fs.exists(keyFile))

    const sealed = yield* Effect.forEach(processes, (secrets) => secrets.seal(plain), { concurrency: "unbounded" })
    const opened = yield* Effect.forEach(sealed, (yield* started()).open)
    assert.deepStrictEqual(opened.map(Redacted.value), Array(6).fill(Redacted.value(plain)))
    assert.strictEqual(new Set(sealed).size, 6)
    assert.strictEqual((yield* fs.stat(keyFile)).mode & 0o777, 0o600)
  }).pipe(Effect.provide(testStore())),
)

it.live("a wrong key, a malformed key and a changed secret are each a clear error", () =>
  Effect.gen(function* () {
    const secrets = yield* started("ab".repeat(32))
    const sealed = yield* secrets.seal(plain)
    const asTyped = yield* started(` ${"AB".repeat(32)}\r\n`)
    assert.strictEqual(Redacted.value(yield* asTyped.open(sealed)), Redacted.value(plain))

    const errors = yield* Effect.forEach(
      [
        (yield* started("cd".repeat(32))).open(sealed),
        (yield* started("too short")).open(sealed),
        secrets.open(sealed.slice(0, -8)),
        secrets.open(""),
      ],
      Effect.flip,
    )
    assert.deepStrictEqual(
      errors.map((error) => error.code),
      ["secret_key_mismatch", "secret_key_invalid", "secret_key_mismatch", "secret_key_mismatch"],
    )
    for (const error of errors) assert.include(error.message, "EYRIE_SECRET_KEY")
  }).pipe(Effect.provide(testStore())),
)
