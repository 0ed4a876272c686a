/** `npm run bench [-- PATTERN]`: each feature through each interface, at its usual size and at ten times that. */
import { NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Random } from "effect"
import { testServer } from "../test/http/server.ts"
import { measure, type Scenario } from "./measure.ts"
import { inputs } from "./scenarios/inputs.ts"
import { conversation } from "./scenarios/conversation.ts"
import { policy } from "./scenarios/policy.ts"
import { repository } from "./scenarios/repository.ts"
import { sessions } from "./scenarios/sessions.ts"
import { sources } from "./scenarios/sources.ts"
import { providers, readers } from "./scenarios/turns.ts"

const scenarios = [sessions, conversation, inputs, policy, repository, sources, readers, ...providers]
const wanted = new RegExp(process.argv[2] ?? "", "i")

const timeAt = (scenario: Scenario, scale: number) =>
  Effect.gen(function* () {
    const rows = Object.entries(yield* scenario.prepare(scale)).flatMap(([what, ways]) =>
      Object.entries(ways).map(([via, operation]) => ({ what, via, operation })),
    )
    return yield* Effect.forEach(rows, (row) => Effect.map(measure(row.operation), (took) => ({ ...row, ...took })))
  }).pipe(
    Random.withSeed(scenario.name),
    Effect.scoped,
    Effect.provide(testServer({ claude: scenario.claude ?? "fake" })),
  )

const figure = (value: number) => value.toFixed(value < 1 ? 2 : value < 10 ? 1 : 0)
const line = (...cells: ReadonlyArray<string>) => Console.log(`| ${cells.join(" | ")} |`)

const report = Effect.fnUntraced(function* (scenario: Scenario) {
  // The larger size goes first, so that a cold JIT cannot flatter the ratio.
  const [large, usual] = [yield* timeAt(scenario, 10), yield* timeAt(scenario, 1)]
  yield* line(`**${scenario.name}**: ${scenario.usual}`, "", "", "", "", "")
  for (const [index, { what, via, millis, stall }] of large.entries()) {
    const base = usual[index]?.millis ?? NaN
    yield* line(what, via, figure(base), figure(millis), (millis / base).toFixed(1), stall.toFixed(0))
  }
})

Effect.gen(function* () {
  const chosen = scenarios.filter(({ name }) => wanted.test(name))
  if (chosen.length === 0)
    return yield* Effect.fail(`The scenarios are: ${scenarios.map(({ name }) => name).join(", ")}.`)
  yield* line("operation", "through", "ms", "ms at 10×", "ratio", "longest stall at 10×, ms")
  yield* line("---", "---", "--:", "--:", "--:", "--:")
  return yield* Effect.forEach(chosen, report, { discard: true })
}).pipe(NodeRuntime.runMain)
