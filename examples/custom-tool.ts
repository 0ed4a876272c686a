// Gives the agent a tool of your own, and adds a check of your own to the policy.
// Prints: ok: Deployed 1.4.0 to staging.
// Prints: denied: Production is frozen.
import { Console, Effect, Layer, Predicate, Schema, Stream } from "effect"
import { NodeRuntime } from "@effect/platform-node"
import { defineTool, Eyrie, Sessions, toolChecksLayer, toolsLayer } from "eyrie"
import { script } from "eyrie/testing"

const deploy = defineTool({
  name: "deploy",
  description: "Deploy a version of the site.",
  input: Schema.Struct({ version: Schema.String, stage: Schema.Literals(["staging", "production"]) }),
  run: ({ version, stage }) => Effect.succeed(`Deployed ${version} to ${stage}.`),
})

const freeze = toolChecksLayer({
  before: ({ name, input }) =>
    name === "mcp__eyrie__deploy" && Predicate.hasProperty(input, "stage") && input.stage === "production"
      ? Effect.succeed({ decision: "block", reason: "Production is frozen." })
      : Effect.undefined,
})

// With a real model, this would be a request in plain words.
const text = script(
  ["staging", "production"].map((stage) => ({ tool: "mcp__eyrie__deploy", input: { version: "1.4.0", stage } })),
)

Effect.gen(function* () {
  const sessions = yield* Sessions
  const { id } = yield* sessions.create({ cwd: ".", title: "Release", rules: { allow: ["mcp__eyrie__deploy"] } })
  yield* Stream.runForEach(sessions.run(id, { text }), (event) =>
    event.type === "tool.completed" ? Console.log(`${event.status}: ${event.output}`) : Effect.void,
  )
}).pipe(Effect.provide(Eyrie.layer().pipe(Layer.provide([toolsLayer(deploy), freeze]))), NodeRuntime.runMain)
