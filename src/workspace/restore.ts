/** Takes a run's edits back: all of them, or none. */
import { join } from "node:path"
import { Effect, FileSystem } from "effect"
import { Conflict, StoreError } from "../domain/errors.ts"
import type { Edit, Side, Staged } from "./edits.ts"
import { fields, type Raw, toText } from "./git.ts"
import { isUnder, withParents } from "./paths.ts"

const list = (paths: ReadonlyArray<Raw>) =>
  paths.slice(0, 10).map(toText).join(", ") + (paths.length > 10 ? ` and ${paths.length - 10} more` : "")

/** Where the disk differs from one side of the edits. */
const differences = Effect.fnUntraced(function* (staged: Staged, side: Side) {
  const { git } = staged[side]
  yield* git(["update-index", "-q", "--refresh"])
  const changed = fields(yield* git(["diff-files", "--name-only", "-z"]))
  const absent = staged.edits.flatMap((edit) => (edit[side] ? [] : edit.path))
  if (absent.length === 0) return changed
  // Ignored files are listed too: git would overwrite them without a word.
  const others = fields(yield* git(["ls-files", "--others", "-z"]))
  const parents = new Set(absent.flatMap(withParents))
  const isInTheWay = isUnder(absent)
  return [...changed, ...others.filter((path) => parents.has(path) || isInTheWay(path))]
})

/** git knows only whether a file is executable, so it would make a private file readable by all. */
const keepPermissions = Effect.fnUntraced(function* (root: string, edits: ReadonlyArray<Edit>) {
  const fs = yield* FileSystem.FileSystem
  for (const { path, before, after } of edits) {
    if (before?.mode !== after?.mode || before?.mode === "120000") continue
    const file = join(root, toText(path))
    yield* Effect.ignore(Effect.acquireRelease(fs.stat(file), ({ mode }) => Effect.ignore(fs.chmod(file, mode))))
  }
})

export const restore: (
  staged: Staged,
  root: string,
  cwd: string,
) => Effect.Effect<void, Conflict | StoreError, FileSystem.FileSystem> = Effect.fnUntraced(function* (
  staged,
  root,
  cwd,
) {
  const changed = yield* differences(staged, "after")
  if (changed.length > 0) {
    return yield* new Conflict({
      code: "files_changed",
      message: `Nothing was reverted, because these files changed after the run: ${list(changed)}. Revert later runs first, or apply the run's patch in reverse by hand.`,
    })
  }

  // git removes folders that become empty, but not the one it runs in, which the agent's process is in too.
  const checkOut = (from: Side, to: Side) => staged[from].git(["read-tree", "--reset", "-u", staged[to].tree], { cwd })
  yield* keepPermissions(root, staged.edits)
  yield* checkOut("after", "before").pipe(
    // git only warns of a file that it could not delete.
    Effect.andThen(differences(staged, "before")),
    Effect.filterOrFail(
      (left) => left.length === 0,
      (left) =>
        new StoreError({
          code: "revert_failed",
          message: `Nothing was reverted, because these files could not be changed: ${list(left)}. Check their folders' permissions.`,
        }),
    ),
    Effect.onError(() => Effect.ignore(checkOut("before", "after"), { log: true })),
  )
}, Effect.scoped)
