/**
 * Keeps an untrusted repository's git configuration from starting programs. Even `git status` runs a file monitor,
 * hooks and filters, and agents run it unasked. Variables override such settings for the session's own repository;
 * where they cannot, git asks first.
 */
import { join, resolve } from "node:path"
import { Effect } from "effect"
import { configVariables, fields, type Git, type GitServices, INERT, makeGit, toText } from "../workspace/git.ts"
import { exists, isInside, realPath, repositoryOf, textOf } from "./disk.ts"
import { runsCode } from "./places.ts"

/** Settings that name a program, and what each becomes unless the user has a value of their own. */
const STAND_INS: ReadonlyArray<readonly [key: RegExp, value: string]> = [
  [/^filter\..*\.(clean|smudge|process)$|^credential\.(.*\.)?helper$|^core\.askpass$/s, ""],
  [/^diff\..*\.textconv$|^core\.pager$|^pager\.|^interactive\.difffilter$/s, "cat"],
  [/^diff\.(external|.*\.command)$/s, `sh -c 'diff -u -L "a/$1" -L "b/$1" "$2" "$5"; exit 0' -`],
  [/^merge\..*\.driver$/s, "git merge-file %A %O %B"],
  [/^core\.sshcommand$/, "ssh"],
  [/^submodule\..*\.update$/s, "checkout"],
  [/^filter\..*\.required$|^alias\.|(cmd|command|\.program|\.editor)$|^(diff|merge)tool\..*\.path$/s, "false"],
]

/** The first value of these counts, so they cannot be overridden. A repository that sets one gets no transport. */
const TRANSPORTS = /^remote\..*\.(uploadpack|receivepack|vcs)$|^core\.gitproxy$|^protocol\.(.*\.)?allow$/s

const MAX_SUBMODULE_DEPTH = 8

interface Setting {
  readonly own: boolean
  readonly key: string
  readonly value: string
}

/** `git status` goes into submodules, and each has a configuration of its own. */
const settingsIn = Effect.fnUntraced(function* (
  git: Git,
  cwd: string,
  depth: number,
): Effect.fn.Return<ReadonlyArray<Setting>, unknown> {
  const top = repositoryOf(cwd)
  if (top === undefined) return []
  if (depth > MAX_SUBMODULE_DEPTH) return yield* Effect.fail("Its submodules nest too deeply.")
  const [config, index] = yield* Effect.all(
    [
      git(["config", "--list", "--show-scope", "-z"], { cwd }),
      // Git refuses a folder that only looks like a repository, and then runs nothing in it either.
      Effect.orElseSucceed(git(["ls-files", "--stage", "-z"], { cwd: top }), () => ""),
    ],
    { concurrency: 2 },
  )
  const settings = Array.from(toText(config).matchAll(/(\w+)\0([^\n\0]*)\n?([^\0]*)\0/g))
    .filter(([, scope]) => scope !== "command")
    .map(([, scope, key = "", value = ""]) => ({ own: scope === "global" || scope === "system", key, value }))
  const submodules = fields(index)
    .filter((entry) => entry.startsWith("160000"))
    .map((entry) => join(top, toText(entry.slice(entry.indexOf("\t") + 1))))
    .filter((folder) => folder.includes("\uFFFD") || exists(join(folder, ".git")))
  const below = yield* Effect.forEach(submodules, (folder) => settingsIn(git, folder, depth + 1), { concurrency: 4 })
  return [...settings, ...below.flat()]
})

const overridesFor = (settings: ReadonlyArray<Setting>): Readonly<Record<string, string>> => {
  const overrides = settings.flatMap(({ own, key }) => {
    const standIn = own ? undefined : STAND_INS.find(([pattern]) => pattern.test(key))?.[1]
    // Credential helpers add up, and only an empty one clears the list.
    const users = key.startsWith("credential.") ? undefined : settings.findLast((each) => each.own && each.key === key)
    return standIn === undefined ? [] : [[key, users?.value ?? standIn] as const]
  })
  return { ...INERT, ...Object.fromEntries(overrides) }
}

/**
 * What to add to an agent's `env` in an untrusted `cwd`. They are the same for every ordinary repository.
 * If the configuration cannot be read, git is left unable to work at all.
 */
export const untrustedGitVariables = Effect.fnUntraced(function* (
  cwd: string,
  env: Readonly<Record<string, string>>,
): Effect.fn.Return<Readonly<Record<string, string>>, never, GitServices> {
  const settings = yield* settingsIn(yield* makeGit({ cwd }), realPath(cwd), 0).pipe(
    Effect.tapError((error) => Effect.logWarning(`The git configuration of ${cwd} cannot be read`, error)),
    Effect.orElseSucceed(() => undefined),
  )
  if (settings === undefined || settings.some(({ key }) => key.includes("\uFFFD"))) {
    return { GIT_CONFIG_COUNT: "unreadable-untrusted-configuration" }
  }
  return {
    ...configVariables(overridesFor(settings), Number(env.GIT_CONFIG_COUNT ?? 0)),
    // A partial clone fetches what it lacks, from wherever and however its configuration says.
    GIT_NO_LAZY_FETCH: "1",
    ...(settings.some(({ own, key }) => !own && TRANSPORTS.test(key)) ? { GIT_ALLOW_PROTOCOL: "" } : {}),
  }
})

/** Whether the variables made for `cwd` hold for git in `folder`, and will whatever an edit changes. */
const isTamed = (cwd: string, folder: string): boolean => {
  const top = repositoryOf(folder)
  if (top === undefined) return true
  if (top !== repositoryOf(cwd) || exists(join(top, "HEAD"))) return false
  const gitDir = resolve(top, /^gitdir: (.*)/.exec(textOf(join(top, ".git")))?.[1] ?? ".git")
  const shared = resolve(gitDir, textOf(join(gitDir, "commondir")).trim())
  return [join(shared, "config"), join(gitDir, "config.worktree")].every((path) => {
    const file = realPath(path)
    const text = textOf(file)
    const workTrees = Array.from(text.matchAll(/\bworktree\s*=(.*)/gi), ([, tree = ""]) => resolve(gitDir, tree.trim()))
    const editable = isInside(top, file) && !runsCode(file.slice(top.length))
    return !editable && !/\[\s*include/i.test(text) && workTrees.every((tree) => realPath(tree) === top)
  })
}

/** For one decision, which asks about the same folder for each git in a chain. */
export const tamedFolders = (cwd: string): ((folder: string) => boolean) => {
  const known = new Map<string, boolean>()
  return (folder) => {
    const tamed = known.get(folder) ?? isTamed(cwd, folder)
    known.set(folder, tamed)
    return tamed
  }
}
