/**
 * A session's private git folder over the user's work tree. It reads none of the repository's configuration,
 * and stores files byte for byte.
 */
import { join } from "node:path"
import { Effect, FileSystem } from "effect"
import { orStoreError } from "../store/errors.ts"
import type { StoreError } from "../domain/errors.ts"
import { type Git, type GitServices, makeGit } from "./git.ts"
import type { WorkspaceServices } from "./repository.ts"

export interface Shadow {
  readonly folder: string
  /** The top of the user's work tree. */
  readonly root: string
}

/** `info/attributes` outranks every `.gitattributes`. */
const NO_CONVERSION = "* -text !eol !filter !ident !working-tree-encoding !diff\n"

/** Safe to repeat, so it also completes a folder that a crash left half made. */
export const initShadow = Effect.fnUntraced(function* (
  { folder }: Shadow,
  objectFormat: string,
): Effect.fn.Return<void, StoreError, WorkspaceServices> {
  const fs = yield* FileSystem.FileSystem
  yield* orStoreError(fs.makeDirectory(join(folder, "info"), { recursive: true, mode: 0o700 }))
  yield* orStoreError(fs.writeFileString(join(folder, "info", "attributes"), NO_CONVERSION))
  const git = yield* makeGit({ cwd: folder })
  yield* git(["init", "--bare", "--template=", `--object-format=${objectFormat}`])
})

export const shadowGit = (
  { folder, root }: Shadow,
  index = join(folder, "index"),
): Effect.Effect<Git, never, GitServices> =>
  makeGit({
    cwd: root,
    env: { GIT_DIR: folder, GIT_WORK_TREE: root, GIT_INDEX_FILE: index },
    // The user's global configuration still applies, for the sake of its ignore file.
    config: { "core.splitIndex": "false", "core.sparseCheckout": "false", "core.ignoreStat": "false" },
  })
