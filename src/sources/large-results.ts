/** Keeps a tool's result small enough for the model's context. What does not fit is stored whole with the session. */
import { Effect } from "effect"
import { head } from "../domain/text.ts"
import { textResult, type ToolContent, type ToolResult } from "../domain/tool.ts"
import { MAX_IMAGE_BYTES } from "../policy/images.ts"
import { binaryTypeOf } from "../prompt/file-type.ts"
import { Blobs } from "../store/blobs.ts"
import type { Output, Part } from "./link.ts"

/** In bytes rather than characters, for tokens follow bytes more closely: 8,000 in prose, 22,000 in base64. */
const INLINE_TEXT_BYTES = 32 * 1024
const PREVIEW_LENGTH = 2000
const INLINE_IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"]

/** Says where the bytes are, or why they are not. */
const keep = (sessionId: string, extension: string, bytes: Uint8Array) =>
  Blobs.use((blobs) =>
    Effect.match(blobs.write(sessionId, extension, bytes), {
      onSuccess: (blobId) => `stored at ${blobs.path(sessionId, blobId)}`,
      onFailure: ({ message }) => `lost (${message})`,
    }),
  )

/** A file's type is taken from its content: a model refuses an image that is not what it is said to be. */
const contentOf = Effect.fnUntraced(function* (
  sessionId: string,
  part: Part,
): Effect.fn.Return<ToolContent, never, Blobs> {
  if (part.type === "text") return { type: "text", text: part.text.toWellFormed() }
  const bytes = part.type === "file" ? part.bytes : Buffer.from(part.data, "base64")
  const found = yield* binaryTypeOf(bytes)
  if (found && INLINE_IMAGE_TYPES.includes(found.mime) && bytes.length <= MAX_IMAGE_BYTES) {
    return { type: "image", mimeType: found.mime, data: bytes.toString("base64") }
  }
  const where = yield* keep(sessionId, found?.ext ?? "bin", bytes)
  return { type: "text", text: `A file (${found?.mime ?? part.mimeType}, ${bytes.length} bytes) is ${where}` }
})

export const fitResult: (sessionId: string, result: Output) => Effect.Effect<ToolResult, never, Blobs> =
  Effect.fnUntraced(function* (sessionId, { content: parts, isError }) {
    const content = yield* Effect.forEach(parts, (part) => contentOf(sessionId, part))
    const text = content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")
    const size = Buffer.byteLength(text)
    if (size <= INLINE_TEXT_BYTES) return { content, isError }
    const where = yield* keep(sessionId, "txt", Buffer.from(text))
    const preview = textResult(
      `The whole result (${size} bytes) is ${where}\nIt begins:\n\n${head(text, PREVIEW_LENGTH)}`,
    )
    return { content: [...preview.content, ...content.filter((part) => part.type === "image")], isError }
  })
