// Adds a check of the program's own to the policy, and asks what it would say. No agent runs.
// Prints: git status: allow
// Prints: npm publish: block
import { NodeRuntime, NodeServices } from "@effect/platform-node"
import { Console, Effect, FileSystem, Layer } from "effect"
import { Eyrie, Policy, toolChecksLayer } from "eyrie"

const releaseFreeze = toolChecksLayer({
  before: ({ action }) =>
    Effect.succeed(
      action.kind === "shell" && action.command.includes("publish")
        ? { decision: "block", reason: "Releases are frozen this week." }
        : undefined,
    ),
  after: ({ name }, { status }, session) => Effect.log(`${session.id} ran ${name}: ${status}`),
})

const explain = Effect.fn(function* (command: string) {
  const policy = yield* Policy
  const { decision } = yield* policy.judge(
    { cwd: ".", mode: "allow-all", rules: {}, additionalDirectories: [], trustWorkspace: false, shrinksImages: true },
    { name: "Bash", input: { command }, action: { kind: "shell", command } },
  )
  yield* Console.log(`${command}: ${decision}`)
})

Effect.gen(function* () {
  const dataDir = yield* (yield* FileSystem.FileSystem).makeTempDirectoryScoped()
  const eyrie = Eyrie.layer({ dataDir, spares: 0 }).pipe(Layer.provide(releaseFreeze))
  yield* Effect.forEach(["git status", "npm publish"], explain).pipe(Effect.provide(eyrie))
}).pipe(Effect.scoped, Effect.provide(NodeServices.layer), NodeRuntime.runMain)
