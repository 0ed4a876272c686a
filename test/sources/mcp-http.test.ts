import { expect, layer } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { Sources } from "../../src/sources/sources.ts"
import { eventually } from "../support/wait.ts"
import { said, SECRET, testPool } from "./support/pool.ts"
import { mcpEndpoint, redirect, webServer } from "./support/web.ts"

const remote = Effect.fnUntraced(function* (name: string) {
  const mcp = mcpEndpoint()
  const server = yield* webServer((request) =>
    request.headers.get("authorization") === `Bearer ${SECRET}`
      ? mcp.handle(request)
      : new Response("", { status: 401 }),
  )
  const auth = { kind: "bearer", token: SECRET } as const
  yield* (yield* Sources).add({ name, kind: "mcp-http", url: `${server.origin}/mcp`, auth })
  return { ...mcp, ...server }
})

layer(testPool(), { excludeTestServices: true })("MCP over HTTP", (it) => {
  it.effect("sends its credential, hides it in the answer, and ends its session when it is removed", () =>
    Effect.gen(function* () {
      const { sessions } = yield* remote("web")
      expect(yield* said("web", "whoami")).toBe("You sent Bearer ***")
      expect(sessions.size).toBe(1)
      yield* (yield* Sources).remove("web")
      expect(sessions.size).toBe(0)
    }),
  )

  it.effect("asks for a credential that is refused, and works once it is set", () =>
    Effect.gen(function* () {
      const sources = yield* Sources
      yield* remote("keyed")
      yield* sources.setCredential("keyed", { token: "the-wrong-one" })
      expect(yield* said("keyed", "whoami")).toMatch(/^error: Source "keyed" needs the user .*401 Unauthorized/)
      expect((yield* sources.get("keyed")).state).toBe("needs_auth")
      yield* sources.setCredential("keyed", { token: `${SECRET}\n` })
      expect(yield* sources.test("keyed")).toMatchObject({ state: "ready", tools: ["whoami", "wait"] })
    }),
  )

  it.effect("connects again, unnoticed, to a server that has restarted", () =>
    Effect.gen(function* () {
      const { sessions, calls } = yield* remote("amnesic")
      yield* said("amnesic", "whoami")
      sessions.clear()
      const answers = yield* Effect.all([said("amnesic", "whoami"), said("amnesic", "whoami")], { concurrency: 2 })
      expect(answers).toEqual(["You sent Bearer ***", "You sent Bearer ***"])
      expect([calls.length, sessions.size]).toEqual([3, 1])
    }),
  )

  it.effect("fails a call whose server dies, without waiting for its timeout", () =>
    Effect.gen(function* () {
      const { calls, stop } = yield* remote("dying")
      const waiting = yield* Effect.forkChild(said("dying", "wait"))
      yield* eventually(() => expect(calls).toEqual(["wait"]))
      stop()
      expect(yield* Fiber.join(waiting)).toMatch(/^error: Source "dying" failed: .*did not get an answer/)
    }),
  )

  it.effect("takes no credential along a redirect to another origin", () =>
    Effect.gen(function* () {
      const sources = yield* Sources
      const reached: Array<string> = []
      const other = yield* webServer(({ url }) => (reached.push(url), new Response()))
      const { origin } = yield* webServer(() => redirect(other.origin, 307))
      yield* sources.add({
        name: "moved",
        kind: "mcp-http",
        url: origin,
        auth: { kind: "query", name: "k", value: SECRET },
      })
      expect(yield* sources.test("moved")).toMatchObject({
        state: "failed",
        error: expect.stringContaining("not followed"),
      })
      expect(reached).toEqual([])
    }),
  )

  it.effect("speaks the older SSE transport", () =>
    Effect.gen(function* () {
      const events = new TransformStream<string, string>()
      const writer = events.writable.getWriter()
      const results: Record<string, unknown> = {
        initialize: {
          protocolVersion: "2024-11-05",
          capabilities: { tools: {} },
          serverInfo: { name: "old", version: "1" },
        },
        "tools/list": { tools: [{ name: "hello", inputSchema: { type: "object" } }] },
        "tools/call": { content: [{ type: "text", text: "from 2024" }] },
      }
      const { origin } = yield* webServer(async (request) => {
        if (request.headers.get("x-key") !== SECRET) return new Response("", { status: 401 })
        if (request.method === "GET") {
          void writer.write("event: endpoint\ndata: /messages\n\n")
          const body = events.readable.pipeThrough(new TextEncoderStream())
          return new Response(body, { headers: { "content-type": "text/event-stream" } })
        }
        const { id, method } = (await request.json()) as { id?: number; method: string }
        if (id !== undefined)
          await writer.write(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result: results[method] })}\n\n`)
        return new Response(null, { status: 202 })
      })
      const sources = yield* Sources
      yield* sources.add({
        name: "old",
        kind: "mcp-sse",
        url: origin,
        auth: { kind: "headers", headers: { "x-key": SECRET } },
      })
      expect(yield* said("old", "hello")).toBe("from 2024")
      yield* sources.add({ name: "locked", kind: "mcp-sse", url: origin })
      expect((yield* sources.test("locked")).state).toBe("needs_auth")
    }),
  )
})
