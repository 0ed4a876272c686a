/**
 * What the policy looks up on disk. It is synchronous: a decision takes a few dozen `lstat` calls of some microseconds
 * each, and the thread pool would multiply that by ten.
 */
import { accessSync, constants, type Dirent, lstatSync, readdirSync, readlinkSync } from "node:fs"
import { dirname, join } from "node:path"
import { Glob, Result } from "effect"

/** As many links as Linux follows. */
const MAX_LINKS = 40

const attempt = <A>(look: () => A): A | undefined => Result.getOrUndefined(Result.try(look))

const lstat = (path: string) => attempt(() => lstatSync(path, { throwIfNoEntry: false }))

export const exists = (path: string): boolean => lstat(path) !== undefined

export const canEnter = (folder: string): boolean =>
  Result.isSuccess(Result.try(() => accessSync(`${folder}/`, constants.X_OK)))

export const entriesOf = (folder: string): ReadonlyArray<Dirent> =>
  attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []

export const isInside = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`)

/**
 * Where the kernel would end up, also for a file that does not exist yet or a link that dangles. It stops in /proc,
 * whose links would lead the agent somewhere else than they lead Eyrie.
 */
export const realPath = (absolute: string): string => {
  const ahead = absolute.split("/").reverse()
  let at = "/"
  let links = 0
  let missing = 0
  for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
    if (name === "" || name === ".") continue
    if (name === "..") {
      at = dirname(at)
      missing = Math.max(0, missing - 1)
      continue
    }
    const next = at === "/" ? `/${name}` : `${at}/${name}`
    if (next === "/proc") return [next, ...ahead.reverse().filter((rest) => rest !== "" && rest !== ".")].join("/")
    const found = missing > 0 ? undefined : lstat(next)
    if (found === undefined) missing++
    if (!found?.isSymbolicLink() || links++ >= MAX_LINKS) {
      at = next
      continue
    }
    const target = readlinkSync(next)
    if (target.startsWith("/")) at = "/"
    ahead.push(...target.split("/").reverse())
  }
  return at
}

/** How much more looking one decision may do. Whoever finds it below zero gives up, and the call asks. */
export interface Allowance {
  left: number
}

/** The words that a shell makes of a pattern: none if nothing matches. */
export const expandGlob = (cwd: string, pattern: string, allowance: Allowance): ReadonlyArray<string> => {
  const onDisk = (word: string) => (word.startsWith("/") ? word : `${cwd}/${word}`)
  const step = (starts: ReadonlyArray<string>, segment: string, index: number) => {
    const slash = index === 0 ? "" : "/"
    allowance.left -= starts.length
    if (allowance.left < 0) return []
    if (!/[*?[]/.test(segment.replace(/\\./gs, ""))) {
      return starts.map((start) => start + slash + segment.replace(/\\(.)/gs, "$1"))
    }
    const glob = Glob.make(segment)
    return starts.flatMap((start) => {
      const entries = allowance.left < 0 ? [] : entriesOf(onDisk(start + slash))
      allowance.left -= entries.length
      return entries.filter(({ name }) => Glob.match(glob, name)).map(({ name }) => start + slash + name)
    })
  }
  return pattern
    .split("/")
    .reduce(step, [""])
    .filter((word) => exists(onDisk(word)))
}

/** What lies in a folder, down to `depth` levels, the nearest first. Links are not followed. */
export const contentsOf = (folder: string, depth: number, allowance: Allowance): ReadonlyArray<string> => {
  const found: Array<string> = []
  let level = [folder]
  for (let down = 0; down < depth && level.length > 0; down++) {
    level = level.flatMap((parent) => {
      const entries = allowance.left < 0 ? [] : entriesOf(parent)
      allowance.left -= entries.length
      for (const entry of entries) if (entry.isFile()) found.push(join(parent, entry.name))
      return entries
        .filter((entry) => entry.isDirectory() && entry.name !== ".git" && entry.name !== "node_modules")
        .map(({ name }) => join(parent, name))
    })
  }
  return found
}
