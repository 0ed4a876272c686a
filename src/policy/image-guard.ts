/** Sends an agent that would read an oversized image to a smaller copy. */
import { resolve } from "node:path"
import { Effect, FileSystem, Option, Predicate, Record } from "effect"
import type { Judgement } from "../domain/policy.ts"
import { Settings } from "../domain/settings.ts"
import type { ToolCall } from "../domain/tool.ts"
import { Blobs } from "../store/blobs.ts"
import { fitImage, IMAGE } from "./images.ts"
import { expandHome, type Subject } from "./places.ts"

/** Past this, an image is not even loaded. */
const MAX_FILE_BYTES = 256 * 1024 * 1024

/** By content, for that is how agents tell. */
const isImage = (file: string) =>
  Effect.promise(async () => {
    const { fileTypeFromFile } = await import("file-type")
    return IMAGE.test((await fileTypeFromFile(file))?.mime ?? "")
  })

export const guardImage = Effect.fnUntraced(function* (subject: Subject, call: ToolCall, judgement: Judgement) {
  const { action, input } = call
  if (subject.shrinksImages || judgement.decision === "block" || action.kind !== "read" || action.depth !== "file") {
    return judgement
  }
  const fs = yield* FileSystem.FileSystem
  const blobs = yield* Blobs
  const { home } = yield* Settings
  const block = (reason: string): Judgement => ({ ...judgement, decision: "block", reason, rules: [] })

  let guarded = judgement
  for (const path of action.paths) {
    const file = resolve(call.cwd ?? subject.cwd, expandHome(path, home))
    const info = Option.getOrUndefined(yield* Effect.option(fs.stat(file)))
    if (info?.type !== "File" || !(yield* isImage(file))) continue
    if (Number(info.size) > MAX_FILE_BYTES) return block(`${path} is too large an image to shrink for the model.`)
    const image = yield* fitImage(yield* fs.readFile(file))
    if (!image.changed) continue

    const fields = guarded.input ?? input
    if (!Predicate.isObject(fields) || !Object.values(fields).includes(path)) {
      return block(`${path} is too large an image for the model. Make a smaller copy and read that.`)
    }
    const copy = subject.id && blobs.path(subject.id, yield* blobs.write(subject.id, "jpg", image.bytes))
    guarded = {
      ...judgement,
      ...(judgement.decision === "ask"
        ? {}
        : { decision: "modify", reason: `${path} is too large for the model, so a smaller copy is read.` }),
      ...(copy ? { input: Record.map(fields, (value) => (value === path ? copy : value)) } : {}),
    }
  }
  return guarded
})
