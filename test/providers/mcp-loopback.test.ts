import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Option, Stream } from "effect"
import { serveMcp } from "../../src/providers/mcp-loopback.ts"

const post = (url: string, authorization: string) =>
  fetch(`${url}notes`, {
    method: "POST",
    headers: { authorization },
    body: JSON.stringify({ id: 7, method: "tools/call", params: { name: "read" } }),
  })

it.live("takes a call to the protocol only with its own token, and closes with its scope", () =>
  Effect.gen(function* () {
    const { url, authorization } = yield* Effect.gen(function* () {
      const [{ address, side }, other] = [yield* serveMcp, yield* serveMcp]
      const refused = yield* Effect.promise(() => post(address.url, other.address.authorization))
      const calling = yield* Effect.forkChild(
        Effect.promise(async () => (await post(address.url, address.authorization)).json()),
      )
      const request = Option.getOrThrow(yield* Stream.runHead(side.lines))
      side.reply(request.requestId, { content: [] })
      expect([refused.status, request.server, request.params]).toEqual([401, "notes", { name: "read" }])
      expect(yield* Fiber.join(calling)).toEqual({ jsonrpc: "2.0", id: 7, result: { content: [] } })
      return address
    }).pipe(Effect.scoped)
    yield* Effect.promise(() => expect(post(url, authorization)).rejects.toThrow("fetch failed"))
  }),
)
