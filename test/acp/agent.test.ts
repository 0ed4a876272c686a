/** The bridge in the test's own process, where the way to the daemon can be cut. */
import { PassThrough } from "node:stream"
import { client, PROTOCOL_VERSION } from "@agentclientprotocol/sdk"
import { expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { serveAcp } from "../../src/acp/agent.ts"
import { wireOf } from "../../src/acp/wire.ts"
import { createClient } from "../../src/client/index.ts"
import { Server } from "../../src/http/server.ts"
import { fakeScript } from "../../src/testing/index.ts"
import { testServer } from "../http/server.ts"
import { Sandbox } from "../support/sandbox.ts"
import { eventually } from "../support/wait.ts"

it.live("an open session outlasts an absence of the daemon that the client would give up on, and tells of it", () =>
  Effect.gen(function* () {
    const { cwd } = yield* Sandbox
    const { url, token } = yield* Server
    let line = new AbortController()
    const eyrie = createClient({
      url,
      token: Redacted.value(token),
      reconnectFor: 0,
      fetch: (address, init) => fetch(address, { ...init, signal: line.signal }),
    })
    const [input, output] = [new PassThrough(), new PassThrough()]
    yield* Effect.forkScoped(serveAcp({ eyrie, settings: { title: "t" }, input, output }))
    const shown: Array<string> = []
    const { agent } = client({ name: "test" })
      .onNotification("session/update", ({ params: { update } }) => {
        if ("content" in update && update.content && "text" in update.content) shown.push(update.content.text.trim())
      })
      .connect(wireOf(output, input))
    yield* Effect.promise(() => agent.request("initialize", { protocolVersion: PROTOCOL_VERSION }))
    const { sessionId } = yield* Effect.promise(() => agent.request("session/new", { cwd, mcpServers: [] }))

    const gone = `No Eyrie daemon answers at ${url}. Waiting for it to come back…`
    line.abort()
    yield* eventually(() => expect(shown).toEqual([gone]))
    line = new AbortController()
    const prompt = [{ type: "text" as const, text: fakeScript([{ say: "Hi" }]) }]
    const ended = yield* Effect.promise(() => agent.request("session/prompt", { sessionId, prompt }))
    expect(ended).toEqual({ stopReason: "end_turn" })
    yield* eventually(() => expect(shown).toEqual([gone, "The daemon is back.", "Hi"]))
  }).pipe(Effect.scoped, Effect.provide(testServer())),
)
