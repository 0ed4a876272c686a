/** Tells what kind of file some bytes are, by their content. */
import { isUtf8 } from "node:buffer"
import { Effect } from "effect"

export interface FileType {
  readonly mime: string
  readonly ext?: string
}

export const isText = (bytes: Uint8Array): boolean => isUtf8(bytes) && !bytes.includes(0)

/** Undefined if they begin as no known binary format does. */
export const binaryTypeOf = (bytes: Uint8Array): Effect.Effect<FileType | undefined> =>
  Effect.tryPromise(async () => (await import("file-type")).fileTypeFromBuffer(bytes)).pipe(
    Effect.orElseSucceed(() => undefined),
  )
