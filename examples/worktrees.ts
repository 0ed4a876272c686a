/** Three agents work on one repository at once, each in its own worktree. Their branches are then merged. */
import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { NodeRuntime, NodeServices } from "@effect/platform-node"
import { Console, Effect, FileSystem, Stream } from "effect"
import { Eyrie, Sessions } from "eyrie"
import { script, scriptedEnvironment, scriptedModel } from "eyrie/testing"

const program = Effect.gen(function* () {
  // A scripted model and a throwaway repository, so that this runs offline and without a key.
  const fs = yield* FileSystem.FileSystem
  const home = yield* fs.makeTempDirectoryScoped()
  const env = scriptedEnvironment({ home, modelUrl: (yield* scriptedModel()).url })
  const repository = join(home, "shop")
  yield* fs.makeDirectory(repository)
  const git = (...args: Array<string>) =>
    Effect.sync(() => execFileSync("git", args, { cwd: repository, env, encoding: "utf8" }))
  yield* git("init", "--initial-branch=main")
  yield* git("config", "user.name", "Example")
  yield* git("config", "user.email", "example@example.com")
  yield* git("commit", "--allow-empty", "-m", "Start")

  const build = Effect.fn(function* (feature: string) {
    const sessions = yield* Sessions
    const session = yield* sessions.create({
      cwd: repository,
      title: feature,
      worktree: { branch: feature },
      mode: "accept-edits",
      rules: { allow: ["Bash(git add:*)", "Bash(git commit:*)"] },
      unattended: true,
    })
    const replies = script([
      { tool: "Write", input: { file_path: join(session.cwd, `${feature}.md`), content: `# ${feature}\n` } },
      { tool: "Bash", input: { command: `git add -A && git commit -m "Describe ${feature}"` } },
      { text: "Committed." },
    ])
    yield* sessions.run(session.id, { text: `Describe ${feature}, and commit. ${replies}` }).pipe(
      Stream.filter((event) => event.type === "diff.updated"),
      Stream.runForEach(({ files }) => Console.log(`${feature} changed ${files.map((file) => file.path).join(", ")}`)),
    )
    // Prints: login changed login.md

    // The worktree goes. The branch stays, because it is not merged yet.
    yield* sessions.remove(session.id)
  })

  const features = ["cart", "login", "search"]
  yield* Effect.forEach(features, build, { concurrency: "unbounded" }).pipe(Effect.provide(Eyrie.layer({ env })))
  yield* git("merge", "--no-edit", ...features)
  const files = yield* git("ls-files")
  yield* Console.log("main has", ...files.trim().split("\n"))
  // Prints: main has cart.md login.md search.md
})

program.pipe(Effect.scoped, Effect.provide(NodeServices.layer), NodeRuntime.runMain)
