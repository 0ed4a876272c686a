// Tests a program against the real Claude Code CLI, with no key and no network.
// Prints: The agent wrote: hello
import { Console, Effect, FileSystem } from "effect"
import { NodeRuntime, NodeServices } from "@effect/platform-node"
import { Eyrie, Sessions } from "eyrie"
import { script, scriptedEnvironment, scriptedModel } from "eyrie/testing"

const writeGreeting = Effect.fn(function* (cwd: string) {
  const sessions = yield* Sessions
  const { id } = yield* sessions.create({ cwd, mode: "allow-all", title: "Greeting" })
  const text = script([{ tool: "Bash", input: { command: "echo hello > greeting.txt" } }, { text: "Written." }])
  const { inputId } = yield* sessions.submit(id, { text })
  yield* sessions.result(id, inputId)
})

Effect.gen(function* () {
  const fs = yield* FileSystem.FileSystem
  const home = yield* fs.makeTempDirectoryScoped()
  const cwd = yield* fs.makeTempDirectoryScoped()
  const model = yield* scriptedModel()
  const env = scriptedEnvironment({ home, modelUrl: model.url })

  yield* writeGreeting(cwd).pipe(Effect.provide(Eyrie.layer({ env })))
  yield* Console.log("The agent wrote:", yield* fs.readFileString(`${cwd}/greeting.txt`))
}).pipe(Effect.scoped, Effect.provide(NodeServices.layer), NodeRuntime.runMain)
