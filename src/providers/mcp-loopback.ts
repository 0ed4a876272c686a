/**
 * Eyrie as MCP servers on a loopback port, for one agent's process. Each path is a server. The protocol step answers
 * for the tools; the token that opens the port is good for nothing else, and ends with the process.
 */
import { hash, randomUUID } from "node:crypto"
import { NodeHttpServer } from "@effect/platform-node"
import { Deferred, Effect, PubSub, Queue, Schema, type Scope, Stream } from "effect"
import { HttpServer, HttpServerRequest, HttpServerResponse } from "effect/http"
import { AgentError } from "../domain/errors.ts"
import type { Output, SideChannel } from "../runner/protocol.ts"
import { RpcId } from "./json-rpc.ts"
import { reply } from "./steps.ts"

// Importing the module would load `fetch` with it, which slows every start.
const { createServer } = process.getBuiltinModule("node:http")

const Message = Schema.Struct({
  id: Schema.optionalKey(RpcId),
  method: Schema.String,
  params: Schema.optionalKey(
    Schema.Struct({
      protocolVersion: Schema.optionalKey(Schema.String),
      name: Schema.optionalKey(Schema.String),
      arguments: Schema.optionalKey(Schema.Unknown),
      _meta: Schema.optionalKey(Schema.JsonObject),
    }),
  ),
})

export interface McpRequest {
  readonly method: "tools/list" | "tools/call"
  readonly requestId: string
  readonly server: string
  readonly params: NonNullable<typeof Message.Type.params>
}

export interface McpAddress {
  /** A server's name goes after it. */
  readonly url: string
  readonly authorization: string
}

/** Agents ask every server for these, whatever it says that it has. */
const NOTHING_ELSE = { resources: [], resourceTemplates: [], prompts: [] }

const CHANGED = "changed "
const LIST_CHANGED = `data: ${JSON.stringify({ jsonrpc: "2.0", method: "notifications/tools/list_changed" })}\n\n`

/** Tells the agent to list a server's tools again. */
export const toolsChanged = (server: string): Output => reply(CHANGED + server, {})

export const serveMcp: Effect.Effect<
  { readonly address: McpAddress; readonly side: SideChannel<McpRequest> },
  AgentError,
  Scope.Scope
> = Effect.gen(function* () {
  const authorization = `Bearer ${randomUUID()}`
  const requests = yield* Queue.unbounded<McpRequest>()
  const waiting = new Map<string, Deferred.Deferred<object>>()

  // A change may come before the agent listens.
  const changes = yield* PubSub.unbounded<string>({ replay: 16 })

  const notifications = (server: string) =>
    Stream.fromPubSub(changes).pipe(
      Stream.filter((changed) => changed === CHANGED + server),
      Stream.map(() => LIST_CHANGED),
      Stream.prepend([": open\n\n"]),
      Stream.encodeText,
    )

  const resultOf = (server: string, { method, params = {} }: typeof Message.Type): Effect.Effect<object> => {
    if (method === "initialize") {
      const serverInfo = { name: server, version: "1" }
      return Effect.succeed({
        protocolVersion: params.protocolVersion,
        capabilities: { tools: { listChanged: true } },
        serverInfo,
      })
    }
    if (method !== "tools/list" && method !== "tools/call") return Effect.succeed(method === "ping" ? {} : NOTHING_ELSE)
    const [requestId, result] = [randomUUID(), Deferred.makeUnsafe<object>()]
    waiting.set(requestId, result)
    return Queue.offer(requests, { method, requestId, server, params }).pipe(
      Effect.andThen(Deferred.await(result)),
      Effect.ensuring(Effect.sync(() => waiting.delete(requestId))),
    )
  }

  const answer = Effect.gen(function* () {
    const { headers, method, url } = yield* HttpServerRequest.HttpServerRequest
    // Hashes are compared, so that the time taken says nothing of the token.
    if (hash("sha256", headers.authorization ?? "") !== hash("sha256", authorization))
      return HttpServerResponse.empty({ status: 401 })
    const server = url.slice(1)
    if (method === "GET") return HttpServerResponse.stream(notifications(server), { contentType: "text/event-stream" })
    if (method !== "POST") return HttpServerResponse.empty({ status: 405 })
    const message = yield* HttpServerRequest.schemaBodyJson(Message)
    if (message.id === undefined) return HttpServerResponse.empty({ status: 202 })
    const result = yield* resultOf(server, message)
    // Without a session id, Codex does not listen for notifications.
    return HttpServerResponse.jsonUnsafe(
      { jsonrpc: "2.0", id: message.id, result },
      { headers: { "mcp-session-id": "1" } },
    )
  })

  const node = createServer({ keepAliveTimeout: 0 })
  const server = yield* NodeHttpServer.make(() => node, { host: "127.0.0.1", port: 0 })
  yield* server.serve(Effect.interruptible(answer))
  yield* Effect.addFinalizer(() => Effect.sync(() => node.closeAllConnections()))

  const deliver = (requestId: string, result: object): void => {
    const waiter = waiting.get(requestId)
    if (waiter) Deferred.doneUnsafe(waiter, Effect.succeed(result))
    else if (requestId.startsWith(CHANGED)) PubSub.publishUnsafe(changes, requestId)
  }
  return {
    address: { url: `${HttpServer.formatAddress(server.address)}/`, authorization },
    side: { lines: Stream.fromQueue(requests), reply: deliver },
  }
}).pipe(
  Effect.mapError(({ cause }) => {
    const message = `Eyrie cannot open a loopback port for the agent's tools (${String(cause)}).`
    return new AgentError({ kind: "runtime", code: "spawn_failed", message })
  }),
)
