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

/** Reads `git diff-index -z --raw`. */
export const parseEdits = (output: Raw): Array<Edit> =>
  Array.from(
    output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/gy),
    ([, oldMode = "", newMode = "", oldId = "", newId = "", path = ""]) => ({
      path,
      before: version(oldMode, oldId),
      after: version(newMode, newId),
    }),
  )

/** One side of some edits, as git can work with it. */
interface StagedSide {
  /** Works on an index of its own, which holds these files and no others. */
  readonly git: Git
  readonly tree: string
}

export interface Staged extends Readonly<Record<Side, StagedSide>> {
  readonly edits: ReadonlyArray<Edit>
}

export const stage = Effect.fnUntraced(function* (
  shadow: Shadow,
  edits: ReadonlyArray<Edit>,
): Effect.fn.Return<Staged, StoreError, WorkspaceServices | Scope.Scope> {
  const fs = yield* FileSystem.FileSystem
  const scratch = yield* orStoreError(fs.makeTempDirectoryScoped({ directory: shadow.folder }))
  const stageSide = Effect.fnUntraced(function* (side: Side) {
    const git = yield* shadowGit(shadow, join(scratch, side))
    const entries = edits.flatMap(({ path, [side]: file }) => (file ? [`${file.mode} ${file.id}\t${path}`] : []))
    yield* git(["update-index", "-z", "--index-info"], { stdin: terminated(entries) })
    return { git, tree: (yield* git(["write-tree"])).trim() }
  })
  const [before, after] = yield* Effect.all([stageSide("before"), stageSide("after")], { concurrency: 2 })
  return { edits, before, after }
})

const diff = ({ before, after }: Staged, ...format: ReadonlyArray<string>) =>
  after.git(["diff-tree", "-r", "--find-renames", ...format, before.tree, after.tree])

export const toPatch = (staged: Staged): Effect.Effect<Uint8Array, StoreError> =>
  Effect.map(diff(staged, "--binary"), toBytes)

export const summarize = Effect.fnUntraced(function* (staged: Staged): Effect.fn.Return<Array<FileChange>, StoreError> {
  const byPath = new Map(staged.edits.map((edit) => [edit.path, edit]))
  const status = (edit?: Edit) => (!edit?.before ? "added" : edit.after ? "modified" : "deleted")
  const output = yield* diff(staged, "--numstat", "-z")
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
