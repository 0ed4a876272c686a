/** A server in the test's own process, and requests to it with full control of their headers. */
import { type IncomingMessage, request } from "node:http"
import { text } from "node:stream/consumers"
import { Effect, Layer, Redacted } from "effect"
import { type Client, createClient } from "../../src/client/index.ts"
import type { CreateToken } from "../../src/domain/token.ts"
import { Server, type ServerOptions } from "../../src/http/server.ts"
import { testEyrie } from "../support/eyrie.ts"

export const testServer = ({ publicUrl, ...options }: Parameters<typeof testEyrie>[0] & ServerOptions = {}) =>
  Server.layer({ port: 0, publicUrl }).pipe(Layer.provideMerge(testEyrie({ claude: "fake", ...options })))

export interface Call {
  /** Default: the admin token. */
  readonly token?: string | null
  readonly headers?: Record<string, string>
  /** A string is sent as it is. */
  readonly body?: unknown
}

/** Gives the response once its headers are in. `route` is like "GET /healthz". */
export const open = Effect.fnUntraced(function* (route: string, call: Call = {}) {
  const server = yield* Server
  const [method, path] = route.split(" ")
  const { token = Redacted.value(server.token), body } = call
  const headers = { ...(token !== null && { authorization: `Bearer ${token}` }), ...call.headers }
  const sent = yield* Effect.acquireRelease(
    Effect.sync(() => request(server.url, { method, path, headers, agent: false })),
    (outgoing) => Effect.sync(() => outgoing.destroy()),
  )
  return yield* Effect.callback<IncomingMessage>((resume) => {
    sent.on("response", (response) => resume(Effect.succeed(response.on("error", () => {}))))
    sent.on("error", (error) => resume(Effect.die(error)))
    sent.end(typeof body === "string" ? body : JSON.stringify(body))
  })
})

/** A whole reply. The body of an event stream is left unread. */
export const send = Effect.fnUntraced(function* (route: string, call?: Call) {
  const response = yield* open(route, call)
  const type = response.headers["content-type"] ?? ""
  const raw = type === "text/event-stream" ? "" : yield* Effect.promise(() => text(response))
  const body = type === "application/json" && raw !== "" ? JSON.parse(raw) : raw
  return { status: response.statusCode, headers: response.headers, body }
}, Effect.scoped)

/** "403 out_of_reach", or "200". */
export const outcome = (route: string, call?: Call) =>
  Effect.map(send(route, call), ({ status = 0, body }) => (status < 400 ? `${status}` : `${status} ${body.code}`))

/** An event stream, and what has come of it so far. */
export const listen = Effect.fnUntraced(function* (path: string, call: Call = {}) {
  const response = yield* open(`GET ${path}`, { ...call, headers: { accept: "text/event-stream", ...call.headers } })
  const stream = {
    response,
    text: "",
    events: () => [...stream.text.matchAll(/^data: (.*)\n\n/gm)].map(([, data = ""]) => JSON.parse(data)),
  }
  response.setEncoding("utf8").on("data", (chunk: string) => (stream.text += chunk))
  return stream
})

export const newToken = (fields: Omit<CreateToken, "name">) =>
  Effect.map(send("POST /v1/tokens", { body: { name: "bot", ...fields } }), ({ body }): string => body.secret)

export const withClient = <A>(use: (client: Client) => Promise<A>) =>
  Server.use(({ url, token }) => Effect.promise(() => use(createClient({ url, token: Redacted.value(token) }))))
