/** Sources as sessions see them: tools to offer and to call, and nothing that can fail a session. */
import { Context, Effect, Fiber, Layer, Predicate, type Stream } from "effect"
import type { SourceDefinition } from "../domain/source.ts"
import { shorten } from "../domain/text.ts"
import { type HostTool, textResult, type ToolAction, type ToolResult } from "../domain/tool.ts"
import { Blobs } from "../store/blobs.ts"
import { filesOf } from "./folder.ts"
import { fitResult } from "./large-results.ts"
import type { Fault, Progress, SourceTool } from "./link.ts"
import { Links, type PoolServices } from "./links.ts"
import { isReadRequest } from "./rest.ts"
import { stateOf } from "./status.ts"
import { SourceStore, type StoredSource } from "./store.ts"

/** A server that takes longer over its first list is announced through `changes`. */
const FIRST_LIST_PATIENCE = "10 seconds"
const STATE_LINE_LENGTH = 300

export interface PoolCall {
  readonly sessionId: string
  /** A stored source's name, or a definition that is Eyrie's own. */
  readonly source: string | SourceDefinition
  readonly tool: string
  readonly input: unknown
  readonly onProgress?: (progress: Progress) => Effect.Effect<void>
}

/** Never by a tool's name: `get_or_create` writes. */
const isReadOnly = ({ kind, trustAnnotations, readOnlyTools }: SourceDefinition, tool: SourceTool) =>
  readOnlyTools?.includes(tool.name) || (tool.readOnlyHint && (kind === "folder" || trustAnnotations === true))

const faultResult = (name: string, { reason, message }: Fault) =>
  textResult(
    reason === "needs_auth"
      ? `Source "${name}" needs the user to sign in or give a credential (eyrie sources login ${name}): ${message}`
      : `Source "${name}" failed: ${message}\nThe call was not repeated. If it was sent, it may have run.`,
    true,
  )

const stateLine = (source: StoredSource, isOn: boolean) => {
  const { name, description } = source.definition
  const trouble = {
    untested: "",
    ready: "",
    needs_auth: ", needs the user to sign in",
    failed: `, failed at its last use (${source.problem?.error})`,
  }[stateOf(source)]
  const line = `- ${name}: ${isOn ? `on${trouble}` : "off"}${description ? `. ${description}` : ""}`
  return shorten(line.replaceAll(/\s+/g, " "), STATE_LINE_LENGTH)
}

export class Pool extends Context.Service<
  Pool,
  {
    /** From the stored list. Only a source that has never listed its tools is started for this. */
    readonly tools: (name: string) => Effect.Effect<ReadonlyArray<HostTool & { readonly readOnly: boolean }>>
    /** What one call would do, for the policy. */
    readonly describe: (name: string, tool: string, input: unknown) => Effect.Effect<ToolAction>
    /** Any failure is a result that says what happened. An interruption cancels the call at the server. */
    readonly call: (call: PoolCall) => Effect.Effect<ToolResult>
    /** The names of sources whose tools have changed. */
    readonly changes: Stream.Stream<string>
    /** Stops the servers that are this session's own. */
    readonly release: (sessionId: string) => Effect.Effect<void>
    /** A line for the model about each source, of which `names` are switched on. Empty if there are no sources. */
    readonly state: (names: ReadonlyArray<string>) => Effect.Effect<string>
  }
>()("eyrie/Pool") {
  static readonly layer: Layer.Layer<Pool, never, PoolServices | Blobs> = Layer.effect(
    Pool,
    Effect.gen(function* () {
      const store = yield* SourceStore
      const links = yield* Links
      const blobs = yield* Blobs
      const scope = yield* Effect.scope

      /** Connecting stores the list. A source that failed at that before is tried again, but keeps nobody waiting. */
      const discover = Effect.fnUntraced(function* (source: StoredSource) {
        const listing = yield* links
          .use(source, undefined, () => Effect.ignore(store.saveProblem(source, null)))
          .pipe(Effect.ignore, Effect.forkIn(scope))
        if (stateOf(source) === "untested") yield* Effect.timeoutOption(Fiber.await(listing), FIRST_LIST_PATIENCE)
        return yield* store.get(source.definition.name)
      })

      const tools = Effect.fnUntraced(
        function* (name: string) {
          const known = yield* store.get(name)
          const source = known.tools ? known : yield* discover(known)
          return (source.tools ?? []).map((tool) => ({
            name: tool.name,
            description: tool.description,
            inputSchema: tool.inputSchema,
            readOnly: isReadOnly(source.definition, tool),
          }))
        },
        Effect.orElseSucceed(() => []),
      )

      const describe = (name: string, tool: string, input: unknown) =>
        store.get(name).pipe(
          Effect.map(({ definition, tools: known }) => ({
            readOnly:
              (definition.kind === "rest" && isReadRequest(input)) ||
              (known ?? []).some((offered) => offered.name === tool && isReadOnly(definition, offered)),
            ...(definition.kind === "folder" && { files: filesOf(definition, tool, input) }),
          })),
          Effect.orElseSucceed(() => ({ readOnly: false })),
          Effect.map((effects): ToolAction => ({ kind: "source", source: name, tool, ...effects })),
        )

      const call = Effect.fnUntraced(
        function* ({ sessionId, source, tool, input, onProgress = () => Effect.void }: PoolCall) {
          const target = Predicate.isString(source) ? yield* store.get(source) : { definition: source }
          const output = yield* links
            .use(target, sessionId, (connection) => connection.call({ tool, input, onProgress }))
            .pipe(
              Effect.tap(() =>
                "problem" in target && target.problem ? Effect.ignore(store.saveProblem(target, null)) : Effect.void,
              ),
              Effect.catch((fault) => Effect.succeed(faultResult(target.definition.name, fault))),
            )
          return yield* fitResult(sessionId, output)
        },
        Effect.catch(({ message }) => Effect.succeed(textResult(message, true))),
        Effect.provideService(Blobs, blobs),
      )

      const state = Effect.fnUntraced(
        function* (names: ReadonlyArray<string>) {
          const [sources] = yield* Effect.partition(yield* store.names, store.get)
          const lines = sources.map((source) => stateLine(source, names.includes(source.definition.name)))
          return lines.length === 0
            ? ""
            : ["Sources (the user can switch one on with [source:name]):", ...lines].join("\n")
        },
        Effect.orElseSucceed(() => ""),
      )

      return {
        tools,
        describe,
        call,
        changes: store.changes,
        release: (sessionId) => links.close((key) => key.sessionId === sessionId),
        state,
      }
    }),
  ).pipe(Layer.provide(Links.layer))
}
