/** The tools that Eyrie runs for an agent: session tools, and proxies for its sources. */
import { Context, Effect, Layer, type Stream } from "effect"
import type { Answer, Approval } from "../domain/approval.ts"
import { InvalidRequest, type RequestError } from "../domain/errors.ts"
import type { Session } from "../domain/session.ts"
import { type HostTool, textResult, type ToolAction, type ToolResult } from "../domain/tool.ts"
import type { HostToolCall } from "../runner/contract.ts"
import { Pool } from "../sources/pool.ts"
import { Sources } from "../sources/sources.ts"
import { Caller } from "./caller.ts"

export interface Equipment {
  readonly servers: ReadonlyArray<string>
  /** The names in the session's `tools` that are not Eyrie's. */
  readonly builtIn: ReadonlyArray<string> | undefined
}

export class Toolbox extends Context.Service<
  Toolbox,
  {
    readonly equip: (session: Session) => Effect.Effect<Equipment, RequestError>
    readonly list: (session: Session, server: string) => Effect.Effect<ReadonlyArray<HostTool>>
    /** `undefined` if the server is not one of Eyrie's. */
    readonly describe: (
      session: Session,
      server: string,
      tool: string,
      input: unknown,
    ) => Effect.Effect<ToolAction | undefined>
    readonly call: (call: HostToolCall) => Effect.Effect<ToolResult, never, Caller>
    /** Keeps the secrets in an answer to a `credential` approval. */
    readonly keepCredential: (approval: Approval, answer: Answer) => Effect.Effect<void, RequestError>
    /** The names of servers, as their tools change. */
    readonly changes: Stream.Stream<string>
    /** Ends what runs for this session alone. */
    readonly release: (sessionId: string) => Effect.Effect<void>
    readonly sourceNames: Effect.Effect<ReadonlyArray<string>, RequestError>
    readonly defaultSources: Effect.Effect<ReadonlyArray<string>, RequestError>
    readonly checkSources: (names: ReadonlyArray<string>) => Effect.Effect<void, RequestError>
    /** A few lines for the model. */
    readonly sourceState: (session: Session) => Effect.Effect<string | undefined>
  }
>()("eyrie/Toolbox") {
  static readonly layer: Layer.Layer<Toolbox, never, Pool | Sources> = Layer.effect(
    Toolbox,
    Effect.gen(function* () {
      const pool = yield* Pool
      const sources = yield* Sources
      return {
        equip: (session) => Effect.succeed({ servers: session.sources, builtIn: session.tools }),
        list: (_session, server) => pool.tools(server),
        describe: (session, server, tool, input) =>
          session.sources.includes(server) ? pool.describe(server, tool, input) : Effect.succeed(undefined),
        call: ({ server, tool, input }) =>
          Caller.use(({ session }) =>
            session.sources.includes(server)
              ? pool.call({ sessionId: session.id, source: server, tool, input })
              : Effect.succeed(textResult(`The source "${server}" is switched off.`, true)),
          ),
        keepCredential: () => Effect.void,
        changes: pool.changes,
        release: pool.release,
        sourceNames: sources.names,
        defaultSources: sources.defaults,
        checkSources: (names) =>
          Effect.flatMap(sources.names, (known) => {
            const unknown = names.find((name) => !known.includes(name))
            return unknown === undefined
              ? Effect.void
              : new InvalidRequest({ code: "unknown_source", message: `There is no source "${unknown}".` })
          }),
        sourceState: (session) => Effect.map(pool.state(session.sources), (state) => state || undefined),
      }
    }),
  )
}
