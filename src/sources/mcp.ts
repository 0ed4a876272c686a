/** A link to an MCP server, over any wire. */
import type { Transport } from "@modelcontextprotocol/client"
import { Deferred, Effect, FiberSet, Predicate, type Scope } from "effect"
import type { SourceDefinition } from "../domain/source.ts"
import { textResult } from "../domain/tool.ts"
import {
  DEFAULT_CALL_SECONDS,
  explain,
  failed,
  Fault,
  type Link,
  type LinkCall,
  type LinkOwner,
  type Progress,
  toFault,
} from "./link.ts"
import { outputOf, toolOf } from "./mcp-content.ts"
import { loadSdk } from "./sdk.ts"

const START_SECONDS = 30
const PING_SECONDS = 5
const SECONDS_AFTER_RUBBISH = 10
const MOST_PAGES = 1000

export interface Wire {
  readonly transport: Transport
  /** Fails once the server is gone. */
  readonly lost: Effect.Effect<never, Fault>
  /** Waits for a sign that the server may be gone. */
  readonly doubt: Effect.Effect<void>
  /** Waits for a line that is no MCP message. */
  readonly rubbish: Effect.Effect<string>
  /** Tells the server that the connection ends. */
  readonly leave: Effect.Effect<void>
}

export const mcpLink: (
  source: SourceDefinition,
  wire: Wire,
  owner: LinkOwner,
) => Effect.Effect<Link, Fault, Scope.Scope> = Effect.fnUntraced(function* ({ timeoutSeconds }, wire, owner) {
  const sdk = yield* loadSdk
  const run = yield* FiberSet.makeRuntime()
  const client = new sdk.Client({ name: "eyrie", version: "1" }, { listMaxPages: MOST_PAGES })
  const ended = yield* Deferred.make<never, Fault>()
  // The owner hears first, so that the caller's next call finds a new link.
  const end = (fault: Fault) => Effect.andThen(owner.broken(fault), Deferred.fail(ended, fault))

  const faultOf = (error: unknown) => {
    const isForgotten =
      error instanceof sdk.SdkHttpError &&
      wire.transport.sessionId !== undefined &&
      (error.status === 404 || (error.status === 400 && /session/i.test(error.message)))
    return isForgotten ? new Fault({ reason: "forgotten", message: "it forgot the connection." }) : toFault(error)
  }
  const isTimeout = (error: unknown) => error instanceof sdk.SdkError && error.code === sdk.SdkErrorCode.RequestTimeout

  /** An interruption aborts the signal, and the library then tells the server. */
  const request = <A>(seconds: number, send: (options: { signal: AbortSignal; timeout: number }) => Promise<A>) =>
    Effect.tryPromise({ try: (signal) => send({ signal, timeout: seconds * 1000 }), catch: (error) => error }).pipe(
      Effect.raceFirst(Deferred.await(ended)),
    )

  const startSeconds = timeoutSeconds ?? START_SECONDS
  const tooSlow = failed(`it gave no answer within ${startSeconds} s.`)
  const setUp = <A>(send: Parameters<typeof request<A>>[1]) =>
    request(startSeconds, send).pipe(
      Effect.mapError((error) => (isTimeout(error) ? tooSlow : faultOf(error))),
      Effect.timeoutOrElse({ duration: startSeconds * 1000, orElse: () => tooSlow }),
    )

  /** Any answer proves that the server lives, even a refusal. */
  const probe = request(Math.min(startSeconds, PING_SECONDS), (options) => client.ping(options)).pipe(
    Effect.catchIf(
      (error) => !(error instanceof sdk.ProtocolError),
      (error) => end(failed(`it stopped answering (${explain(error)}).`)),
    ),
    Effect.ignore,
  )

  /** Gives up on one call. The other calls go on, unless the whole server hangs. */
  const abandon = Effect.fnUntraced(function* (why: string) {
    yield* probe
    if (yield* Deferred.isDone(ended)) return yield* failed(`it hangs: ${why}`)
    return textResult(`The call was cancelled, and may have run in part: ${why}`, true)
  })

  const call = Effect.fnUntraced(function* ({ tool, input, onProgress }: LinkCall) {
    const seconds = timeoutSeconds ?? DEFAULT_CALL_SECONDS
    let silence = `it gave no answer within ${seconds} s.`
    let isWorking = false
    const onprogress = (report: Progress) => {
      isWorking = true
      run(onProgress(report))
    }
    const params = { name: tool, arguments: Predicate.isObject(input) ? input : {} }
    const answer = request(seconds, (options) =>
      client.request({ method: "tools/call", params }, { ...options, onprogress, resetTimeoutOnProgress: true }),
    ).pipe(
      Effect.map(outputOf),
      Effect.catch((error) => {
        if (error instanceof sdk.ProtocolError) return Effect.succeed(textResult(error.message, true))
        return isTimeout(error) ? Effect.undefined : Effect.fail(faultOf(error))
      }),
    )
    // Many servers log to stdout and then answer, so rubbish counts only when nothing follows it.
    const onlyRubbish = Effect.gen(function* () {
      silence = `it printed "${yield* wire.rubbish}" and gave no answer. If it is only slow, raise its timeoutSeconds.`
      yield* Effect.sleep((timeoutSeconds ?? SECONDS_AFTER_RUBBISH) * 1000)
      return yield* isWorking ? Effect.never : Effect.undefined
    })
    return (yield* Effect.raceFirst(onlyRubbish, answer)) ?? (yield* abandon(silence))
  })

  const list = setUp((options) => client.listTools(undefined, { ...options, cacheMode: "bypass" })).pipe(
    // A tool that runs only as an MCP task could never be called.
    Effect.map(({ tools }) => tools.filter(({ execution }) => execution?.taskSupport !== "required")),
    Effect.flatMap((tools) => Effect.mapError(Effect.forEach(tools, toolOf), toFault)),
  )

  client.setNotificationHandler("notifications/tools/list_changed", () => void run(owner.toolsChanged))
  yield* Effect.addFinalizer(() =>
    Effect.andThen(
      wire.leave,
      Effect.promise(() => client.close()),
    ),
  )
  yield* Effect.forkScoped(Effect.catch(wire.lost, end))
  yield* setUp((options) => client.connect(wire.transport, options))
  yield* Effect.forkScoped(Effect.forever(Effect.andThen(wire.doubt, probe)))

  return {
    list: Effect.suspend(() => (client.getServerCapabilities()?.tools ? list : Effect.succeed([]))),
    check: Effect.void,
    call,
  }
})
