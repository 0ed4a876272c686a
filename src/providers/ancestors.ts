import { dirname } from "node:path"

/** A folder and each one above it. Agents look for a project's configuration in them all. */
export const withAncestors = (folder: string): ReadonlyArray<string> =>
  dirname(folder) === folder ? [folder] : [folder, ...withAncestors(dirname(folder))]
