/** Turns the paths that a call names into accesses, by looking at where they lead and what a search would find. */
import { basename, dirname, join, resolve } from "node:path"
import { Glob } from "effect"
import type { Access, Target } from "./access.ts"
import { type Allowance, contentsOf, exists, isInside, realPath, type Seen, textOf } from "./disk.ts"
import { isSecret } from "./places.ts"

/** What it takes to work out one call's accesses. */
export interface Survey {
  readonly home: string
  readonly allowance: Allowance
  readonly seen: Seen
  /** Whether a deny rule forbids reading something, so that a search must be followed all the way down. */
  readonly thorough: boolean
  /** Whether git may be run in a folder without a repository's configuration starting a program. */
  readonly gitIsTame: (folder: string) => boolean
}

/** Which files a search opens. `globs` that are given count for more than what it `skips` by itself. */
export interface Sweep {
  readonly skips: "nothing" | "ignored" | "hidden"
  readonly globs: ReadonlyArray<string>
  readonly followsLinks?: boolean
}

/** After a link, `..` leads the kernel to one place, and a program that tidies its paths first to another. */
export const targetsOf = ({ seen }: Survey, cwd: string, spelled: string): ReadonlyArray<Target> => {
  const path = resolve(cwd, spelled)
  const untidied = spelled.startsWith("/") ? spelled : `${cwd}/${spelled}`
  const reals = (spelled.includes("..") ? [path, untidied] : [path]).map((each) => realPath(each, seen))
  return [...new Set(reals)].map((real) => ({ path, real }))
}

const named = (glob: string, file: string) => Glob.match(Glob.make(basename(glob), { dot: true }), basename(file))

/** Errs towards "no": it follows only the patterns of a .gitignore that are a plain name. */
const isIgnored = (file: string): boolean => {
  const lines: Array<string> = []
  for (let folder = dirname(file); !exists(join(folder, ".ignore")); folder = dirname(folder)) {
    const text = textOf(join(folder, ".gitignore"))
    lines.push(...(folder === dirname(file) ? text.replace(/^\//gm, "") : text).split(/\r?\n/))
    if (folder === "/") return false
    if (!exists(join(folder, ".git"))) continue
    const matching = lines.filter((line) => named(line.replace(/^!/, ""), file))
    return matching.some((line) => /^(\*\*\/)?[^/{]+$/.test(line)) && !matching.some((line) => line.startsWith("!"))
  }
  return false
}

const opens = ({ skips, globs }: Sweep, file: string): boolean => {
  // A glob with folders or braces is not followed here: it is taken to leave nothing out.
  const last = globs.findLast((glob) =>
    glob.startsWith("!")
      ? !/[/{]/.test(glob) && named(glob.slice(1), file)
      : (glob.includes("{") && glob.includes("/")) || named(glob, file),
  )
  if (last !== undefined) return !last.startsWith("!")
  if (globs[0]?.startsWith("!") === false) return false
  if (skips === "hidden" && basename(file).startsWith(".")) return false
  return skips === "nothing" || !isSecret(file) || !isIgnored(file)
}

/** How many entries, the nearest first, are looked through for secrets that nobody named. */
const GLANCE = 300

/**
 * A search of a folder, and the files in it that somebody might mind. To walk all of it would take as long as the
 * search, so that is kept for when a rule, a link or a secret's name calls for it.
 */
export const searchOf = (survey: Survey, target: Target, sweep: Sweep): ReadonlyArray<Access> => {
  const { followsLinks = false, skips, globs } = sweep
  const whole = followsLinks || survey.thorough || globs.some((glob) => !glob.startsWith("!") && isSecret(glob))
  const floor = survey.allowance.left - GLANCE
  const goesOn = () => whole || (skips === "nothing" && survey.allowance.left > floor)
  const enters = (name: string) => followsLinks || (goesOn() && name !== ".git" && name !== "node_modules")
  const inside = contentsOf(target.real, enters, survey.allowance).flatMap(([path, entry]): ReadonlyArray<Access> => {
    if (entry.isSymbolicLink() && followsLinks) {
      const why = `it would follow the link ${path} out of the folder`
      return isInside(target.real, realPath(path)) ? [] : [{ kind: "unclear", about: "read", why }]
    }
    const minded = entry.isFile() && (survey.thorough || isSecret(path)) && (followsLinks || opens(sweep, path))
    return minded ? [{ kind: "read", depth: "file", path, real: path }] : []
  })
  return [{ kind: "read", depth: "contents", ...target }, ...inside]
}
