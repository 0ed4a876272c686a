/** Encrypts what Eyrie stores and must not show, under `EYRIE_SECRET_KEY` or a key kept in the data folder. */
import { Context, Duration, Effect, Exit, FileSystem, Layer, Path, Redacted } from "effect"
import * as Aead from "effect/crypto/Aead"
import * as SecureRandom from "effect/crypto/SecureRandom"
import { StoreError } from "../domain/errors.ts"
import { Settings } from "../domain/settings.ts"
import { orStoreError } from "../store/errors.ts"

const KEY_FILE = "secret.key"
const { keyLength, nonceLength } = Aead.aes256Gcm

export class Secrets extends Context.Service<
  Secrets,
  {
    readonly seal: (plain: Redacted.Redacted<string>) => Effect.Effect<string, StoreError>
    readonly open: (sealed: string) => Effect.Effect<Redacted.Redacted<string>, StoreError>
  }
>()("eyrie/Secrets") {
  static readonly layer: Layer.Layer<Secrets, never, Settings | FileSystem.FileSystem | Path.Path> = Layer.effect(
    Secrets,
    Effect.gen(function* () {
      const { dataDir, env } = yield* Settings
      const fs = yield* FileSystem.FileSystem
      const aead = yield* Aead.Aead
      const keyFile = (yield* Path.Path).join(dataDir, KEY_FILE)
      const keySource = env.EYRIE_SECRET_KEY ? "EYRIE_SECRET_KEY" : keyFile

      // A link appears whole or not at all, and fails if the name is taken: processes that race all get one key.
      const makeKeyFile = Effect.gen(function* () {
        yield* fs.makeDirectory(dataDir, { recursive: true, mode: 0o700 })
        const draft = `${keyFile}.${SecureRandom.randomHexUnsafe(8)}`
        yield* Effect.addFinalizer(() => Effect.ignore(fs.remove(draft)))
        const file = yield* fs.open(draft, { flag: "wx", mode: 0o600 })
        yield* file.writeAll(Buffer.from(`${SecureRandom.randomHexUnsafe(keyLength)}\n`))
        yield* file.sync
        yield* Effect.catchReason(fs.link(draft, keyFile), "PlatformError", "AlreadyExists", () => Effect.void)
        yield* (yield* fs.open(dataDir)).sync
      }).pipe(Effect.scoped, orStoreError)

      const key = yield* Effect.gen(function* () {
        const hex = (env.EYRIE_SECRET_KEY || (yield* fs.readFileString(keyFile))).trim()
        if (/^[\da-f]{64}$/i.test(hex)) return yield* Aead.key(Aead.aes256Gcm, Buffer.from(hex, "hex"))
        return yield* new StoreError({
          code: "secret_key_invalid",
          message: `${keySource} must hold 32 bytes in hex, as \`openssl rand -hex 32\` prints them.`,
        })
      }).pipe(Effect.cachedWithTTL((exit) => (Exit.isSuccess(exit) ? Duration.infinity : Duration.zero)))

      const wrongKey = (problem: string) =>
        new StoreError({
          code: "secret_key_mismatch",
          message: `A stored secret cannot be opened: ${problem}. Restore the key that sealed it, or enter the secret again.`,
        })

      const seal = Effect.fnUntraced(function* (plain: Redacted.Redacted<string>) {
        const sealing = yield* Effect.catchReason(key, "PlatformError", "NotFound", () =>
          Effect.andThen(makeKeyFile, key),
        )
        const nonce = SecureRandom.randomBytesUnsafe(nonceLength)
        const encrypted = yield* aead.encrypt(sealing, Buffer.from(Redacted.value(plain)), { nonce })
        return Buffer.concat([nonce, encrypted]).toString("base64")
      }, orStoreError)

      const open = Effect.fnUntraced(function* (sealed: string) {
        const opening = yield* Effect.catchReason(key, "PlatformError", "NotFound", () =>
          wrongKey(`EYRIE_SECRET_KEY is not set and ${keyFile} is missing`),
        )
        const bytes = Buffer.from(sealed, "base64")
        const plain = yield* aead
          .decrypt(opening, bytes.subarray(nonceLength), { nonce: bytes.subarray(0, nonceLength) })
          .pipe(Effect.mapError(() => wrongKey(`the key in ${keySource} does not fit`)))
        return Redacted.make(Buffer.from(plain).toString())
      }, orStoreError)

      return { seal, open }
    }),
  ).pipe(Layer.provide(Layer.provide(Aead.layerWebCrypto, SecureRandom.layerWebCrypto)))
}
