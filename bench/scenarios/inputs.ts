import { equal } from "node:assert/strict"
import { Array as Arr, Effect, Random } from "effect"
import sharp from "sharp"
import type { InputRequest } from "../../src/domain/input.ts"
import { fakeScript } from "../../src/testing/index.ts"
import { withClient } from "../../test/http/server.ts"
import { attach, pdf } from "../../test/prompt/support.ts"
import { newSession } from "../../test/support/eyrie.ts"
import { makeText } from "../made-up.ts"
import type { Scenario } from "../measure.ts"
import { completes } from "./turns.ts"

/** Blurred noise, which compresses about as badly as a photograph. */
const photo = Effect.fnUntraced(function* (pixels: number) {
  const random = yield* Random.Random
  const noise = Uint8Array.from({ length: 500 * 500 * 3 }, () => random.nextDoubleUnsafe() * 256)
  const image = sharp(noise, { raw: { width: 500, height: 500, channels: 3 } })
  return yield* Effect.promise(() =>
    image
      .resize(Math.round(Math.sqrt(pixels)))
      .jpeg()
      .toBuffer(),
  )
})

export const inputs: Scenario = {
  name: "inputs",
  usual: "from sending one to the end of a fake agent's turn",
  prepare: Effect.fnUntraced(function* (scale) {
    const { word, words } = yield* makeText
    const { id } = yield* newSession()
    const text = fakeScript([{ say: "Seen." }])
    const sending = (request: InputRequest) => ({
      Layer: completes(id, request),
      client: withClient(async ({ sessions }) => {
        const { inputId } = await sessions.submit(id, request)
        equal((await sessions.result(id, inputId)).status, "completed")
      }),
    })
    const withFile = (name: string, content: string | Uint8Array) =>
      sending({ text, attachments: [attach(name, content)] })
    const rows = Arr.makeBy(100 * scale, (index) => ({ index, name: word() }))
    const outputSchema = {
      type: "array",
      items: { type: "object", required: ["index"], properties: { name: { type: "string", pattern: "^\\S+$" } } },
    }
    return {
      "a prompt of 5,000 words": sending({ text: `${words(5000 * scale)}\n${text}` }),
      "a text file of 1 MB": withFile("notes.txt", words(150_000 * scale)),
      "a photo of 2 megapixels": withFile("photo.jpg", yield* photo(2_000_000 * scale)),
      "a PDF of 10 pages": withFile("paper.pdf", yield* pdf(10 * scale)),
      "an output of 100 rows, to a schema": sending({
        text: fakeScript([{ say: JSON.stringify(rows) }]),
        outputSchema,
      }),
    }
  }),
}
