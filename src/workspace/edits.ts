/** What a run did to each file, as ids of objects in the shadow, and the patch that follows from it. */
import { join } from "node:path"
import { Effect, FileSystem, Schema, type Scope } from "effect"
import type { StoreError } from "../domain/errors.ts"
import type { FileChange } from "../domain/events.ts"
import { orStoreError } from "../store/errors.ts"
import { type Git, type Raw, terminated, toBytes, toText } from "./git.ts"
import type { WorkspaceServices } from "./repository.ts"
import { type Shadow, shadowGit } from "./shadow.ts"

const Version = Schema.Struct({ mode: Schema.String, id: Schema.String })

/** A side is null where there is no file. A rename is two edits. */
export const Edit = Schema.Struct({
  path: Schema.String,
  before: Schema.NullOr(Version),
  after: Schema.NullOr(Version),
})
export type Edit = typeof Edit.Type

export type Side = "before" | "after"

/** From each file's first version to its last. */
export const combine = (edits: ReadonlyArray<Edit>): Array<Edit> => {
  const byPath = new Map<Raw, Edit>()
  for (const edit of edits) byPath.set(edit.path, { ...(byPath.get(edit.path) ?? edit), after: edit.after })
  return [...byPath.values()]
}

const version = (mode: string, id: string) => (mode === "000000" ? null : { mode, id })

/** Reads `git diff-tree -z --raw`. */
export const parseEdits = (output: Raw): Array<Edit> =>
  Array.from(
    output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/gy),
    ([, oldMode = "", newMode = "", oldId = "", newId = "", path = ""]) => ({
      path,
      before: version(oldMode, oldId),
      after: version(newMode, newId),
    }),
  )

export interface Staged {
  /** Works on an index of its own, which holds these files and no others. */
  readonly git: Git
  readonly tree: string
}

export const stage = Effect.fnUntraced(function* (
  shadow: Shadow,
  edits: ReadonlyArray<Edit>,
  side: Side,
): Effect.fn.Return<Staged, StoreError, WorkspaceServices | Scope.Scope> {
  const fs = yield* FileSystem.FileSystem
  const scratch = yield* orStoreError(fs.makeTempDirectoryScoped({ directory: shadow.folder }))
  const git = yield* shadowGit(shadow, join(scratch, "index"))
  const entries = edits.flatMap(({ path, [side]: file }) => (file ? [`${file.mode} ${file.id}\t${path}`] : []))
  yield* git(["update-index", "-z", "--index-info"], { stdin: terminated(entries) })
  return { git, tree: (yield* git(["write-tree"])).trim() }
})

const diff = Effect.fnUntraced(function* (shadow: Shadow, edits: ReadonlyArray<Edit>, format: ReadonlyArray<string>) {
  // It reads objects only, so it works after the user's folder has gone.
  const detached = { ...shadow, root: shadow.folder }
  const before = yield* stage(detached, edits, "before")
  const after = yield* stage(detached, edits, "after")
  return yield* after.git(["diff-tree", "-r", "--find-renames", ...format, before.tree, after.tree])
}, Effect.scoped)

export const toPatch = (
  shadow: Shadow,
  edits: ReadonlyArray<Edit>,
): Effect.Effect<Uint8Array, StoreError, WorkspaceServices> => Effect.map(diff(shadow, edits, ["--binary"]), toBytes)

export const summarize = Effect.fnUntraced(function* (
  shadow: Shadow,
  edits: ReadonlyArray<Edit>,
): Effect.fn.Return<Array<FileChange>, StoreError, WorkspaceServices> {
  const byPath = new Map(edits.map((edit) => [edit.path, edit]))
  const status = (edit?: Edit) => (!edit?.before ? "added" : edit.after ? "modified" : "deleted")
  const output = yield* diff(shadow, edits, ["--numstat", "-z"])
  // A binary file has "-" for its counts, and a rename has an empty field and two paths.
  return Array.from(
    output.matchAll(/(\S+)\t(\S+)\t(?:\0([^\0]+)\0)?([^\0]+)\0/gy),
    ([, additions, deletions, previous, path = ""]): FileChange => ({
      path: toText(path),
      ...(previous ? { status: "renamed", previousPath: toText(previous) } : { status: status(byPath.get(path)) }),
      additions: Number(additions) || 0,
      deletions: Number(deletions) || 0,
    }),
  )
})
