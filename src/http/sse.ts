/** Batches of the log as server-sent events. This is the hot path: for each batch, one look-up and one write. */
import type { ServerResponse } from "node:http"
import { NodeHttpServerRequest } from "@effect/platform-node"
import { Effect, Metric, Stream } from "effect"
import { type HttpServerRequest, HttpServerResponse } from "effect/http"
import type { StoreError } from "../domain/errors.ts"
import type { Batch } from "../store/feed.ts"
import { Caller } from "./caller.ts"

const HEARTBEAT = "15 seconds"

// Live readers all get the same array, so the first of them encodes it for the rest.
const encoded = new WeakMap<Batch, Uint8Array>()

// JSON allows these as they are, but many line readers split on them.
const LINE_BREAKS = /[\u0085\u2028\u2029]/g
const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`

const encode = (batch: Batch): Uint8Array => {
  let bytes = encoded.get(batch)
  if (bytes === undefined) {
    let text = ""
    for (const { position, json } of batch) text += `id: ${position}\ndata: ${json}\n\n`
    encoded.set(batch, (bytes = Buffer.from(text.replace(LINE_BREAKS, escape))))
  }
  return bytes
}

const openStreams = Metric.gauge("eyrie_http_streams", { description: "Open event streams" })

/** Writes beside the events and not through them, for merging two streams would cost each batch a change of fiber. */
const keepAlive = Effect.fnUntraced(function* (response: ServerResponse, { isRevoked }: Caller) {
  while (true) {
    yield* Effect.sleep(HEARTBEAT)
    if (yield* isRevoked) return response.destroy()
    if (response.writableLength === 0) response.write(":\n\n")
  }
})

export const wantsStream = (request: HttpServerRequest.HttpServerRequest): boolean =>
  /text\/event-stream/i.test(request.headers.accept ?? "")

/** `opening` sends the headers at once. The server pulls the next batch only when the socket has taken the last. */
export const eventStream = (
  request: HttpServerRequest.HttpServerRequest,
  opening: string,
  batches: Stream.Stream<Batch, StoreError>,
): Effect.Effect<HttpServerResponse.HttpServerResponse> =>
  Caller.useSync((caller) => {
    const bytes = Effect.gen(function* () {
      yield* Effect.acquireRelease(Metric.modify(openStreams, 1), () => Metric.modify(openStreams, -1))
      const response = NodeHttpServerRequest.toServerResponse(request) as ServerResponse
      yield* Effect.forkScoped(keepAlive(response, caller))
      return Stream.prepend(Stream.map(batches, encode), [Buffer.from(`${opening}\n\n`)])
    })
    return HttpServerResponse.stream(Stream.unwrap(bytes), {
      contentType: "text/event-stream",
      // Keeps nginx from holding events back.
      headers: { "x-accel-buffering": "no" },
    })
  })
