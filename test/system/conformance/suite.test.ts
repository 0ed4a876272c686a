import { Effect, Layer } from "effect"
import { expect, it, onTestFinished } from "vitest"
import { Eyrie } from "../../../src/eyrie.ts"
import { piProvider } from "../../../src/providers/pi/provider.ts"
import { providerLayer } from "../../../src/providers/registry.ts"
import { conformanceSuite } from "../../../src/testing/index.ts"
import { piEnvironment } from "../pi-environment.ts"

it("fails a provider that claims what it cannot do, in that case alone", async () => {
  const boasting = Effect.map(piProvider, (pi) => ({
    ...pi,
    capabilities: { ...pi.capabilities, documents: "native" as const },
  }))
  const { cases, close } = conformanceSuite({
    eyrie: ({ dataDir, env }) =>
      Eyrie.layer({ dataDir, env: { ...env, ...piEnvironment() } }).pipe(Layer.provide(providerLayer("pi", boasting))),
    session: { provider: "pi" },
    shell: (command) => ({ tool: "bash", input: { command } }),
  })
  onTestFinished(close)
  const run = (words: string) => cases.find(({ name }) => name.includes(words))!.run()
  await expect(run("a PDF")).rejects.toMatchObject({ code: "ERR_ASSERTION" })
  await expect(run("a text turn")).resolves.toBeUndefined()
})
