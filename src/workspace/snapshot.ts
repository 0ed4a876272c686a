/**
 * Snapshots of a work tree, at about the cost of `git status`. The shadow starts from a copy of the user's index and
 * borrows the user's objects, so it reads only files that differ from them. It takes its own copy of what a run
 * changed, which the user's `git gc` then cannot take away.
 */
import { join } from "node:path"
import { Effect, FileSystem, Option, type PlatformError, Schema } from "effect"
import type { StoreError } from "../domain/errors.ts"
import { orStoreError } from "../store/errors.ts"
import { type Edit, parseEdits } from "./edits.ts"
import { fields, type Git, type Raw, terminated, toText } from "./git.ts"
import { isUnder } from "./paths.ts"
import { askRepository, dataFolderFrom, type WorkspaceServices } from "./repository.ts"
import { initShadow, type Shadow, shadowGit } from "./shadow.ts"

/** A larger file is not copied into the shadow. */
export const MAX_FILE_BYTES: number = 32 * 1024 * 1024

export const Snapshot = Schema.Struct({
  tree: Schema.String,
  /** The user's object folder, which holds most of `tree`. */
  objects: Schema.String,
  /** What is there but not in `tree`: ignored and oversized files, nested repositories, Eyrie's own data. */
  unseen: Schema.Array(Schema.String),
})
export type Snapshot = typeof Snapshot.Type

const borrowing = (objects: string) => ({ env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(objects) } })

const ifPresent = <A>(effect: Effect.Effect<A, PlatformError.PlatformError>) =>
  Effect.catchReason(effect, "PlatformError", "NotFound", () => Effect.undefined)

/**
 * Entries of the user's index that do not stand for the bytes on disk: git was told not to look at the file, or it
 * converted the file (line ends, LFS), which shows as a size that is not the object's. Once forgotten, they are read
 * like untracked files.
 */
const unreliableEntries = Effect.fnUntraced(function* (git: Git, objects: string) {
  const listing = yield* git(["ls-files", "-z", "-v", "--stage", "--debug"], borrowing(objects))
  const entries = Array.from(listing.matchAll(/(\S) (\d+) (\w+) \d\t([^\0]+)\0[^]*?size: (\d+).*\n/gy))
  const files = entries.filter(([, , mode]) => mode !== "160000")
  const stdin = terminated(
    files.map(([, , , id = ""]) => id),
    "\n",
  )
  const sizes = (yield* git(["cat-file", "--buffer", "--batch-check=%(objectsize)"], {
    ...borrowing(objects),
    stdin,
  })).split("\n")
  return files.flatMap(([, tag, , , path = "", size], n) => (tag === "H" && size === sizes[n] ? [] : [path]))
})

/** Starts the shadow's index afresh whenever the user's, which is in the git folder `source`, has changed. */
const followIndex = Effect.fnUntraced(function* (shadow: Shadow, source: string, objects: string) {
  const fs = yield* FileSystem.FileSystem
  const info = yield* ifPresent(fs.stat(join(source, "index")))
  const stamp = JSON.stringify([source, info?.ino, info?.mtime], (_, n) => (typeof n === "bigint" ? `${n}` : n))
  const stampFile = join(shadow.folder, "followed")
  if ((yield* ifPresent(fs.readFileString(stampFile))) === stamp) return

  const index = join(shadow.folder, "index")
  yield* Effect.forEach([stampFile, index], (file) => fs.remove(file, { force: true }))
  yield* initShadow(shadow, yield* askRepository(shadow.root, "--show-object-format"))
  if (info) {
    const parts = (yield* fs.readDirectory(source)).filter((name) => /^(index$|sharedindex\.)/.test(name))
    yield* Effect.forEach(parts, (name) => fs.copyFile(join(source, name), join(shadow.folder, name)))
    // git distrusts entries that are as new as the index file, so the copy must not look newer.
    const written = Option.getOrElse(info.mtime, () => 1)
    yield* fs.utimes(index, written, written)
    const git = yield* shadowGit(shadow)
    yield* forget(git, objects, yield* unreliableEntries(git, objects))
  }
  yield* fs.writeFileString(stampFile, stamp)
})

const forget = (git: Git, objects: string, paths: ReadonlyArray<Raw>) =>
  paths.length === 0
    ? Effect.void
    : git(["update-index", "--force-remove", "-z", "--stdin"], { ...borrowing(objects), stdin: terminated(paths) })

const isStorable = Effect.fnUntraced(
  function* (file: string) {
    const fs = yield* FileSystem.FileSystem
    const { type, size } = yield* fs.lstat(file)
    if (type !== "File") return type === "SymbolicLink"
    yield* fs.access(file, { readable: true })
    return size <= MAX_FILE_BYTES
  },
  // git copes with a file that has just gone, and finds one whose name is not UTF-8.
  Effect.catch(({ reason }) => Effect.succeed(reason._tag === "NotFound")),
)

/** Brings the shadow's index into line with the disk. Gives the paths that it leaves unseen. */
const updateIndex = Effect.fnUntraced(function* (shadow: Shadow, objects: string) {
  const git = yield* shadowGit(shadow)
  const dataDir = yield* dataFolderFrom(shadow.root)
  const isData = isUnder([dataDir])

  // To look into a submodule, git would run under that repository's configuration.
  const status = yield* git(
    [
      "status",
      "--porcelain",
      "-z",
      "--no-renames",
      "--untracked-files=all",
      "--ignored=matching",
      "--ignore-submodules=all",
    ],
    borrowing(objects),
  )
  // The shadow has no commits, so the first letter says nothing. The second compares the disk with the index.
  const entries = fields(status)
    .filter((line) => line[1] !== " ")
    .map((line) => ({ code: line.slice(0, 2), path: line.slice(3).replace(/\/$/, "") }))
  const dropped: Array<Raw> = []
  const fresh: Array<Raw> = []
  const unseen = [dataDir]
  for (const { code, path } of entries) {
    if (code === "AD") dropped.push(path)
    else if (code === "!!") unseen.push(path)
    else if (!isData(path) && (yield* isStorable(join(shadow.root, toText(path))))) fresh.push(path)
    else {
      unseen.push(path)
      if (code !== "??") dropped.push(path)
    }
  }

  yield* forget(git, objects, dropped)
  // Without borrowing: an object that the user's store has only by chance may not stay there.
  if (fresh.length > 0)
    yield* git(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], { stdin: terminated(fresh) })
  return unseen
})

/** A git that was killed leaves its lock. Only a session's one owner takes its snapshots, so no lock here is live. */
const unlock = ({ folder }: Shadow) =>
  FileSystem.FileSystem.use((fs) => fs.remove(join(folder, "index.lock"), { force: true }))

export const takeSnapshot: (shadow: Shadow) => Effect.Effect<Snapshot, StoreError, WorkspaceServices> =
  Effect.fnUntraced(function* (shadow: Shadow) {
    const fs = yield* FileSystem.FileSystem
    const [gitDir, common] = yield* Effect.all(
      [askRepository(shadow.root, "--git-dir"), askRepository(shadow.root, "--git-common-dir")],
      { concurrency: 2 },
    )
    const objects = join(common, "objects")
    yield* unlock(shadow)
    yield* followIndex(shadow, gitDir, objects)
    const excludes = yield* ifPresent(fs.readFile(join(common, "info", "exclude")))
    yield* fs.writeFile(join(shadow.folder, "info", "exclude"), excludes ?? new Uint8Array())
    const unseen = yield* updateIndex(shadow, objects)
    const git = yield* shadowGit(shadow)
    return { tree: (yield* git(["write-tree"], borrowing(objects))).trim(), objects, unseen }
  }, orStoreError)

/** What differs from the latest snapshot. From here on, the shadow holds both versions of those files itself. */
export const editsSince: (
  shadow: Shadow,
  before: Snapshot,
) => Effect.Effect<Array<Edit>, StoreError, WorkspaceServices> = Effect.fnUntraced(function* (
  shadow: Shadow,
  before: Snapshot,
) {
  const git = yield* shadowGit(shadow)
  yield* unlock(shadow)
  const unseen = yield* updateIndex(shadow, before.objects)
  // A file that merely came into view, as when .gitignore changes, is not new: a revert must not delete it.
  const isUnseen = isUnder([...before.unseen, ...unseen])
  const raw = yield* git(
    ["diff-index", "--cached", "-z", "--no-renames", "--ignore-submodules=all", before.tree, "--"],
    borrowing(before.objects),
  )
  const edits = parseEdits(raw).filter(({ path }) => !isUnseen(path))
  const ids = edits.flatMap((edit) => edit.before?.id ?? [])
  if (ids.length === 0) return edits
  yield* git(["pack-objects", "--quiet", "--window=0", join(shadow.folder, "objects", "pack", "pack")], {
    ...borrowing(before.objects),
    stdin: terminated(ids, "\n"),
  })
  return edits
}, orStoreError)
