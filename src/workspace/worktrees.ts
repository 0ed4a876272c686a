/** A git worktree and a branch for one session, so that many agents can work on one repository. */
import { basename, dirname, join, relative } from "node:path"
import { Context, Effect, FileSystem, Layer, Schedule } from "effect"
import { captureServices } from "../domain/capture.ts"
import { Conflict, InvalidRequest, type StoreError } from "../domain/errors.ts"
import type { Warning, Worktree, WorktreeOptions } from "../domain/session.ts"
import { type Environment, Settings } from "../domain/settings.ts"
import type { Reaper } from "../runner/reaper.ts"
import { orStoreError } from "../store/errors.ts"
import { copyFiles, runSetup } from "./furnish.ts"
import { type Git, revParse, toText } from "./git.ts"
import { type Locks, makeLocks } from "./locks.ts"
import { findRoot, openRepository, type WorkspaceServices } from "./repository.ts"

/** git fails if it meets a worktree that another process is in the middle of adding or removing. */
const patiently = <A>(command: Effect.Effect<A, StoreError>) =>
  Effect.retry(command, { times: 3, schedule: Schedule.jittered(Schedule.exponential("20 millis")) })

const ON_ALL_CORES = { "checkout.workers": "0" }

const invalid = (code: string, message: string) => new InvalidRequest({ code, message })

const hasBranch = (git: Git, branch: string) => Effect.isSuccess(git(["show-ref", "--verify", `refs/heads/${branch}`]))

/** Checks the request against the repository, and changes nothing. */
const plan = Effect.fnUntraced(function* (sessionId: string, root: string, git: Git, options: WorktreeOptions) {
  const { home } = yield* Settings
  const fs = yield* FileSystem.FileSystem
  const { base = "HEAD", branch = `eyrie/${sessionId}` } = options
  const { common, commit, checkedName, isTaken } = yield* Effect.all(
    {
      common: revParse(git, "--git-common-dir"),
      commit: Effect.orElseSucceed(revParse(git, "--verify", "--end-of-options", `${base}^{commit}`), () => ""),
      checkedName: Effect.orElseSucceed(git(["check-ref-format", "--branch", branch]), () => ""),
      isTaken: hasBranch(git, branch),
    },
    { concurrency: "unbounded" },
  )
  if (commit === "")
    return yield* invalid(
      "worktree_base_not_found",
      `A worktree starts from a commit, and "${base}" is none in ${root}.`,
    )
  // git expands some names, such as `@{-1}`, to those of other branches.
  if (toText(checkedName) !== `${branch}\n`)
    return yield* invalid("worktree_branch_invalid", `"${branch}" is not a valid name for a git branch.`)
  if (isTaken) {
    return yield* new Conflict({
      code: "worktree_branch_exists",
      message: `The branch "${branch}" exists. To go on from it, give it as worktree.base, with a new branch name.`,
    })
  }
  const repository = basename(common) === ".git" ? dirname(common) : root
  // Not in the data folder, which is closed to the agent.
  const path = join(yield* orStoreError(fs.realPath(home)), ".eyrie-worktrees", `${basename(repository)}-${sessionId}`)
  return { path, branch, base: commit, repository }
})

/** Undoes a step if, and only if, the scope fails. */
const undoable = <A, E, R>(step: Effect.Effect<A, E, R>, undo: Effect.Effect<unknown, StoreError>) =>
  Effect.acquireRelease(step, (_, exit) => (exit._tag === "Failure" ? Effect.ignore(undo, { log: true }) : Effect.void))

const create = Effect.fnUntraced(function* (
  locks: Locks,
  sessionId: string,
  cwd: string,
  options: WorktreeOptions,
  env: Environment,
) {
  const fs = yield* FileSystem.FileSystem
  const root = yield* findRoot(cwd)
  if (root === undefined)
    return yield* invalid("not_a_repository", `A worktree needs a git repository, and ${cwd} is not in one.`)
  const git = yield* openRepository(root)
  const worktree = yield* plan(sessionId, root, git, options)
  const { path, branch, base } = worktree
  const administer = (...args: Array<string>) => git(args).pipe(patiently, locks(worktree.repository))

  yield* undoable(administer("branch", "--no-track", branch, base), administer("branch", "-D", branch))
  yield* undoable(
    administer("worktree", "add", "--no-checkout", path, branch),
    administer("worktree", "remove", "--force", path),
  )
  // The configuration can differ by branch, so the filters to turn off are known only now.
  const inside = yield* openRepository(path)
  yield* inside(["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"], { config: ON_ALL_CORES })

  if (options.copy?.length) yield* copyFiles(git, options.copy, root, path)
  const folder = join(path, relative(root, yield* orStoreError(fs.realPath(cwd))))
  if ((yield* Effect.orElseSucceed(fs.realPath(folder), () => undefined)) !== folder) {
    return yield* invalid(
      "worktree_cwd_not_found",
      `The folder ${cwd} is not in commit ${base}. Commit it, or name it in worktree.copy.`,
    )
  }
  if (options.setup) yield* runSetup(options.setup, folder, env)
  return { worktree, cwd: folder }
}, Effect.scoped)

const kept = (code: string, message: string): Array<Warning> => [{ code, message }]

/** Whether `revision` has a commit that neither `base` nor any branch or tag has, leaving `branch` aside. */
const hasOwnCommits = (git: Git, revision: string, { base, branch }: Worktree) =>
  git([
    "rev-list",
    "-1",
    revision,
    "--not",
    base,
    `--exclude=${branch}`,
    "--branches",
    "--remotes",
    "--tags",
    "--",
  ]).pipe(Effect.map(Boolean))

const unsavedWork = Effect.fnUntraced(function* (git: Git, worktree: Worktree) {
  // To see more of a submodule, git would run under that repository's configuration.
  if (yield* git(["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"]))
    return "it has uncommitted changes"
  const onBranch = (yield* revParse(git, "--symbolic-full-name", "HEAD")) === `refs/heads/${worktree.branch}`
  return !onBranch && (yield* hasOwnCommits(git, "HEAD", worktree))
    ? "it has commits that are on no other branch"
    : undefined
})

const remove = Effect.fnUntraced(
  function* (worktree: Worktree) {
    const { path, branch, repository } = worktree
    const fs = yield* FileSystem.FileSystem
    const git = yield* openRepository(repository)
    if (yield* orStoreError(fs.exists(path))) {
      const inside = yield* openRepository(path)
      const reason = yield* unsavedWork(inside, worktree)
      if (reason) return kept("worktree_kept", `Kept the worktree ${path} and the branch ${branch}, because ${reason}.`)
      // Without --force, git refuses a worktree that is locked or holds a submodule's repository.
      yield* patiently(inside(["worktree", "remove", path]))
    } else {
      // git may still list a worktree whose folder was deleted.
      yield* Effect.ignore(git(["worktree", "remove", path]))
    }
    if (!(yield* hasBranch(git, branch))) return []
    if (yield* hasOwnCommits(git, `refs/heads/${branch}`, worktree)) {
      return kept(
        "branch_kept",
        `Kept the branch ${branch} in ${repository}, because it has commits that are not merged.`,
      )
    }
    yield* patiently(git(["branch", "-D", branch]))
    return []
  },
  (effect, { path, branch }) =>
    Effect.catchTag(effect, "StoreError", ({ message }) =>
      Effect.succeed(
        kept("worktree_kept", `Kept what is left of the worktree ${path} and the branch ${branch}: ${message}`),
      ),
    ),
)

export class Worktrees extends Context.Service<
  Worktrees,
  {
    /** Gives the worktree, and the folder in it that stands for `cwd`. `env` is the set-up command's whole environment. */
    readonly create: (
      sessionId: string,
      cwd: string,
      options: WorktreeOptions,
      env: Environment,
    ) => Effect.Effect<{ readonly worktree: Worktree; readonly cwd: string }, InvalidRequest | Conflict | StoreError>
    /** Removes the worktree and its branch as far as no work is lost, and says what it kept. */
    readonly remove: (worktree: Worktree) => Effect.Effect<ReadonlyArray<Warning>>
  }
>()("eyrie/Worktrees") {
  static readonly layer: Layer.Layer<Worktrees, never, WorkspaceServices | Reaper> = Layer.effect(
    Worktrees,
    Effect.gen(function* () {
      const provided = yield* captureServices<WorkspaceServices | Reaper>()
      const locks = yield* makeLocks
      return {
        create: (...request) => provided(create(locks, ...request)),
        remove: (worktree) => remove(worktree).pipe(provided, locks(worktree.repository)),
      }
    }),
  )
}
