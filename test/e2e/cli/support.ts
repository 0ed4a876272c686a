import { readFileSync } from "node:fs"
import { join } from "node:path"
import { Context, Effect, Layer } from "effect"
import { type Client, createClient } from "../../../src/client/index.ts"
import type { Event } from "../../../src/domain/events.ts"
import { Sandbox, type SandboxOptions } from "../../support/sandbox.ts"
import { runEyrie, startDaemon } from "../../support/spawn.ts"

export const eventsIn = (stdout: string): Array<Event> =>
  stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))

/** What a command that succeeds prints with `--json`. */
export const jsonOf = (...args: ReadonlyArray<string>) =>
  Effect.flatMap(runEyrie([...args, "--json"]), ({ code, stdout, stderr }) =>
    code === 0 ? Effect.succeed(JSON.parse(stdout)) : Effect.die(`Exit ${code}: ${stderr}`),
  )

/** A daemon that commands find by themselves, with the token in its data folder. */
export const localDaemon = Effect.gen(function* () {
  const daemon = yield* startDaemon({ env: { EYRIE_TOKEN: undefined } })
  const { dataDir } = yield* Sandbox
  const token = readFileSync(join(dataDir, "token"), "utf8").trim()
  return { ...daemon, token, client: createClient({ url: daemon.url, token }) }
})

export class SharedDaemon extends Context.Service<SharedDaemon>()("test/SharedDaemon", { make: localDaemon }) {
  static readonly layer = (options?: SandboxOptions) =>
    Layer.provideMerge(Layer.effect(this, this.make), Sandbox.layer(options))
}

export const ask = <A>(request: (client: Client) => Promise<A>) =>
  SharedDaemon.use(({ client }) => Effect.promise(() => request(client)))
