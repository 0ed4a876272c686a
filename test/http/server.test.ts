import { connect } from "node:net"
import { expect, layer } from "@effect/vitest"
import { Effect, Layer, Scope } from "effect"
import { endpoints } from "../../src/api/api.ts"
import { Server, type ServerOptions } from "../../src/http/server.ts"
import { Blobs } from "../../src/store/blobs.ts"
import { newSession } from "../support/eyrie.ts"
import { eventually } from "../support/wait.ts"
import { listen, send, testServer } from "./server.ts"

const another = (options: ServerOptions) => Layer.fresh(Server.layer(options))

layer(testServer(), { excludeTestServices: true })("the server", (it) => {
  it.effect("describes every route in OpenAPI 3.1, with the scope that it needs", () =>
    Effect.gen(function* () {
      const { body } = yield* send("GET /openapi.json")
      const operations = Object.values<object>(body.paths).flatMap(Object.keys)
      expect([body.openapi.slice(0, 3), operations.length]).toEqual(["3.1", endpoints.length])
      const create = body.paths["/v1/sessions"].post
      expect(create.security).toEqual([{ bearer: ["drive"] }])
      expect(Object.keys(create.responses)).toEqual(expect.arrayContaining(["200", "201", "400", "401", "403"]))
    }),
  )

  it.effect("has a reference page that may reach no other host", () =>
    Effect.gen(function* () {
      const { body, headers } = yield* send("GET /docs")
      expect(body).toContain("Fork a session at a message")
      expect(headers["content-security-policy"]).toMatch(/^default-src 'none';.*connect-src 'self'/)
    }),
  )

  it.effect("counts requests and open streams, also one whose client offered an upgrade", () =>
    Effect.gen(function* () {
      const metrics = Effect.map(send("GET /metrics"), ({ body }) => body)
      yield* send("GET /nowhere")
      const { response } = yield* listen("/v1/events", { headers: { connection: "Upgrade", upgrade: "h2c" } })
      expect(yield* metrics).toMatch(/^eyrie_http_requests_total\{status="404"\} 1$/m)
      expect(yield* metrics).toMatch(/^eyrie_http_streams 1$/m)
      response.destroy()
      yield* eventually(Effect.map(metrics, (text) => expect(text).toMatch(/^eyrie_http_streams 0$/m)))
    }),
  )

  it.effect.each([
    ["html", "application/octet-stream", "attachment"],
    ["svg", "application/octet-stream", "attachment"],
    ["png", "image/png", "inline"],
  ])("serves a blob of type %s so that it cannot run", ([extension = "", type, disposition]) =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const blobId = yield* (yield* Blobs).write(id, extension, Buffer.from("<script>"))
      expect(yield* send(`GET /v1/sessions/${id}/blobs/${blobId}`)).toMatchObject({
        body: "<script>",
        headers: {
          "content-type": type,
          "content-disposition": `${disposition}; filename="${blobId}"`,
          "content-security-policy": "default-src 'none'; sandbox",
          "x-content-type-options": "nosniff",
        },
      })
    }),
  )

  it.effect("says why it cannot start", () =>
    Effect.gen(function* () {
      const failure = (options: ServerOptions) => Effect.flip(Layer.build(another(options)))
      const taken = yield* failure({ port: Number(new URL((yield* Server).url).port) })
      expect([taken.code, taken.message]).toEqual(["cannot_listen", expect.stringContaining("EADDRINUSE")])
      expect((yield* failure({ port: 0, publicUrl: "eyrie.example.com" })).code).toBe("invalid_public_url")
    }),
  )

  it.effect("stops although a reader and a silent connection stay", () =>
    Effect.gen(function* () {
      const outer = yield* Effect.scope
      const [reader, silent] = yield* Effect.gen(function* () {
        const socket = connect(Number(new URL((yield* Server).url).port), "127.0.0.1").on("error", () => {})
        return [(yield* Scope.provide(listen("/v1/events"), outer)).response, socket.resume()] as const
      }).pipe(Effect.provide(another({ port: 0 })))
      yield* eventually(() => expect([reader.destroyed, silent.destroyed]).toEqual([true, true]))
    }),
  )
})
