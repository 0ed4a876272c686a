/** Paths to offer while somebody types a mention. */
import { basename } from "node:path"
import { Effect } from "effect"
import { fields, type GitServices, makeGit, toText } from "./git.ts"

/** The files under `cwd` that git does not ignore and whose path holds `query`; none outside a repository. */
export const findFiles: (
  cwd: string,
  query: string,
  limit: number,
) => Effect.Effect<ReadonlyArray<string>, never, GitServices> = Effect.fnUntraced(function* (cwd, query, limit) {
  const git = yield* makeGit({ cwd })
  const listing = git(["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate"])
  const holdsQuery = (text: string) => text.toLowerCase().includes(query.toLowerCase())
  return fields(toText(yield* Effect.orElseSucceed(listing, () => "")))
    .filter(holdsQuery)
    .map((path) => ({ path, byName: Number(holdsQuery(basename(path))) }))
    .toSorted((a, b) => b.byName - a.byName || a.path.length - b.path.length)
    .slice(0, limit)
    .map(({ path }) => path)
})
