import { basename } from "node:path"
import { Effect, type FileSystem } from "effect"
import type { Attachment } from "../../domain/input.ts"
import type { Stop } from "../exit.ts"
import { readBytes } from "../flags.ts"

/** By content, not by path: the daemon may be on another machine. */
export const attachmentOf = (file: string): Effect.Effect<Attachment, Stop, FileSystem.FileSystem> =>
  Effect.map(readBytes(file), (bytes) => ({ name: basename(file), data: Buffer.from(bytes).toString("base64") }))
