// Adds a provider from outside the package, as a Layer, and runs the conformance suite on it.
// Prints: tiny conforms
import { Layer } from "effect"
import { Eyrie } from "eyrie"
import { conformanceSuite } from "eyrie/testing"
import { tinyLayer } from "./provider/tiny.ts"

const { cases, close } = conformanceSuite({
  eyrie: ({ dataDir, env, modelUrl }) => Eyrie.layer({ dataDir, env }).pipe(Layer.provide(tinyLayer(modelUrl))),
  session: { provider: "tiny" },
  shell: (command) => ({ tool: "shell", input: { command } }),
})

try {
  for (const { name, run } of cases) {
    console.log(name)
    await run()
  }
  console.log("tiny conforms")
} finally {
  await close()
}
