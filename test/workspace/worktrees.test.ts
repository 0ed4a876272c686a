import { assert, layer } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import type { WorktreeOptions } from "../../src/domain/session.ts"
import { Worktrees } from "../../src/workspace/worktrees.ts"
import { isAlive } from "../support/processes.ts"
import { eventually } from "../support/wait.ts"
import { codeOf, COMMIT, repository, shellEnv, shellIn, workspaceLayer } from "./support.ts"

const create = (id: string, cwd: string, options: WorktreeOptions = {}) =>
  Worktrees.use((worktrees) => worktrees.create(id, cwd, options, { ...shellEnv, GREETING: "hello" }))

/** The names of the branches, then the number of worktrees. */
const LEFT = "git branch --format='%(refname:short)'; git worktree list | wc -l"

layer(workspaceLayer(), { excludeTestServices: true })((it) => {
  it.effect("a worktree starts from its base, with copied files, and is set up in the session's folder", () =>
    Effect.gen(function* () {
      const { sh, root, session } = yield* repository(
        `mkdir app ../outside; echo 1 > app/a; echo .env > .gitignore; ln -s "$PWD/../outside" conf; ${COMMIT}; git tag v1
        echo 2 > app/a; rm conf; ${COMMIT}; mkdir conf; echo key > conf/.env; chmod 600 conf/.env; ln -s ../conf/.env app/.env`,
        "app",
      )
      const options = { base: "v1", branch: "fix/é", copy: ["**/.env"], setup: "echo $GREETING $(cat a .env) > ready" }
      const { worktree, cwd } = yield* create(session.id, session.cwd, options)
      const path = `${sh("cd ../..; pwd")}/.eyrie-worktrees/repo-${session.id}`
      assert.deepStrictEqual(worktree, { path, branch: "fix/é", base: sh("git rev-parse v1"), repository: root })
      assert.strictEqual(cwd, `${path}/app`)
      assert.strictEqual(
        shellIn(cwd)("cat ready; readlink .env; find ../conf/.env -perm 600; git branch --show-current"),
        "hello 1 key\n../conf/.env\n../conf/.env\nfix/é",
      )
      assert.strictEqual(sh("ls -A ../outside; git branch --show-current"), "main")
      assert.strictEqual((yield* create("ses_child", cwd)).worktree.repository, root)
    }),
  )

  it.effect("a request that fails names its cause and leaves nothing", () =>
    Effect.gen(function* () {
      const { sh, root } = yield* repository(`touch a ../secret; ${COMMIT}; mkdir new`)
      const cases: Array<[string, WorktreeOptions, string]> = [
        [`${root}/..`, {}, "not_a_repository"],
        [`${root}/new`, {}, "worktree_cwd_not_found"],
        [root, { base: "--all" }, "worktree_base_not_found"],
        [root, { branch: "-f" }, "worktree_branch_invalid"],
        [root, { branch: "main" }, "worktree_branch_exists"],
        [root, { copy: ["missing"] }, "worktree_copy_failed"],
        [root, { copy: ["../secret"] }, "worktree_copy_failed"],
      ]
      for (const [cwd, options, code] of cases) assert.strictEqual(yield* codeOf(create("ses_bad", cwd, options)), code)
      const failure = yield* Effect.flip(create("ses_bad", root, { setup: "touch b; echo no luck >&2; exit 3" }))
      assert.strictEqual(failure.message, "The worktree's set-up command ended with exit code 3:\nno luck")
      assert.strictEqual(sh(`${LEFT}; find ../.. -name '*ses_bad'`), "main\n1")
    }),
  )

  it.effect("what a set-up command leaves running is ended, and an interrupted one leaves nothing", () =>
    Effect.gen(function* () {
      const { sh, root } = yield* repository(`touch a; ${COMMIT}`)
      const setup = `setsid sleep 60 & echo $! > '${root}/pid'; wait`
      const creating = yield* Effect.forkChild(create("ses_slow", root, { setup }))
      const pid = Number(yield* eventually(() => sh("grep . pid")))
      assert.isTrue(isAlive(pid))
      yield* Fiber.interrupt(creating)
      yield* eventually(() => assert.isFalse(isAlive(pid)))
      assert.strictEqual(sh(LEFT), "main\n1")
    }),
  )

  it.effect("many are made at once, and removing them keeps all work that is nowhere else", () =>
    Effect.gen(function* () {
      const { sh, root } = yield* repository(
        `echo build > .gitignore; ${COMMIT}; git config status.showUntrackedFiles no`,
      )
      const { remove } = yield* Worktrees
      const work = {
        clean: "touch build",
        merged: `touch m; ${COMMIT}; git -C '${root}' merge -q merged`,
        deleted: 'rm -r "$PWD"',
        unmerged: `touch u; ${COMMIT}`,
        untracked: "touch new",
        detached: `git checkout -q --detach; touch d; ${COMMIT}`,
        nested: `git init -q n; cd n; touch n; ${COMMIT}; cd ..; ${COMMIT}`,
      }
      const outcomes = yield* Effect.forEach(
        Object.entries(work),
        Effect.fnUntraced(function* ([branch, script]) {
          const { worktree, cwd } = yield* create(`ses_${branch}`, root, { branch })
          shellIn(cwd)(script)
          return [branch, (yield* remove(worktree)).map(({ code }) => code)]
        }),
        { concurrency: "unbounded" },
      )
      assert.deepStrictEqual(Object.fromEntries(outcomes), {
        clean: [],
        merged: [],
        deleted: [],
        unmerged: ["branch_kept"],
        untracked: ["worktree_kept"],
        detached: ["worktree_kept"],
        nested: ["worktree_kept"],
      })
      assert.strictEqual(sh(LEFT), "detached\nmain\nnested\nunmerged\nuntracked\n4")
    }),
  )
})
