/** The ways into the scenario's Eyrie. The Layer and the client need no help. */
import { ok } from "node:assert"
import { spawn } from "node:child_process"
import { Readable, Writable } from "node:stream"
import * as acp from "@agentclientprotocol/sdk"
import { Effect, Redacted } from "effect"
import { Server } from "../src/http/server.ts"
import { type Call, send } from "../test/http/server.ts"
import { Sandbox } from "../test/support/sandbox.ts"
import { eyrieBin, runEyrie } from "../test/support/spawn.ts"

const address = Server.useSync(({ url, token }) => ({ EYRIE_URL: url, EYRIE_TOKEN: Redacted.value(token) }))

/** One request on a new connection, as curl makes it. */
export const http = Effect.fnUntraced(function* (route: string, call?: Call) {
  const { status = 0, body } = yield* send(route, call)
  ok(status < 300, body.message)
})

/** The built executable, from its start to its exit. */
export const cli = Effect.fnUntraced(function* (...args: ReadonlyArray<string>) {
  const { code, stderr } = yield* runEyrie(args, { env: yield* address })
  ok(code === 0, stderr)
})

/** An editor that is connected to `eyrie acp`. */
export const editor = Effect.gen(function* () {
  const env = { ...(yield* Sandbox).env, ...(yield* address) }
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => spawn(eyrieBin, ["acp", "--title", "Benchmark"], { env, stdio: ["pipe", "pipe", "inherit"] })),
    (started) => Effect.callback((resume) => void started.once("exit", () => resume(Effect.void)).stdin.end()),
  )
  const { agent } = acp
    .client({ name: "bench" })
    .onNotification("session/update", () => {})
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream))
  yield* Effect.promise(() => agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION }))
  return agent
})
