/** Paths as git writes them: from the top of the work tree, with slashes. */
import type { Raw } from "./git.ts"

/** `a/b/c`, `a/b` and `a`. */
export const withParents = (path: Raw): Array<Raw> =>
  path.split("/").map((_, depth, names) => names.slice(0, names.length - depth).join("/"))

/** Makes a test for being one of `paths`, or inside one. */
export const isUnder = (paths: ReadonlyArray<Raw>): ((path: Raw) => boolean) => {
  const set = new Set(paths)
  return (path) => withParents(path).some((parent) => set.has(parent))
}
