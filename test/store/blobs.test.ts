import { assert, it } from "@effect/vitest"
import { Effect } from "effect"
import { Blobs } from "../../src/store/blobs.ts"
import { testStore } from "../support/store.ts"

it.live("a blob comes back whole, and only by its own id", () =>
  Effect.gen(function* () {
    const blobs = yield* Blobs
    const blobId = yield* blobs.write("ses_a", "txt", Buffer.from("héllo"))
    assert.strictEqual(Buffer.from(yield* blobs.read("ses_a", blobId)).toString(), "héllo")
    assert.strictEqual((yield* Effect.flip(blobs.read("ses_b", blobId)))._tag, "NotFound")
    assert.strictEqual((yield* Effect.flip(blobs.read("ses_a", "../../../eyrie.db")))._tag, "NotFound")
    yield* blobs.erase("ses_a")
    assert.strictEqual((yield* Effect.flip(blobs.read("ses_a", blobId)))._tag, "NotFound")
  }).pipe(Effect.provide(testStore())),
)
