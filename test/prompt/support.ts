import { dirname, join } from "node:path"
import { Effect, FileSystem } from "effect"

type Entry = string | Uint8Array | { readonly link: string }

/** Writes files and symbolic links under `root`. */
export const plant = Effect.fnUntraced(function* (root: string, entries: Record<string, Entry>) {
  const fs = yield* FileSystem.FileSystem
  yield* fs.makeDirectory(root, { recursive: true })
  for (const [name, entry] of Object.entries(entries)) {
    const path = join(root, name)
    yield* fs.makeDirectory(dirname(path), { recursive: true })
    if (typeof entry === "object" && "link" in entry) yield* fs.symlink(entry.link, path)
    else yield* fs.writeFile(path, Buffer.from(entry))
  }
})

export const skillFile = (name: string, body = `How to ${name}.`, extra = "") =>
  `---\nname: ${name}\ndescription: About ${name}\n${extra}---\n${body}\n`
