/** What the conformance suite leaves to each provider: Pi's credentials, configuration and failures. */
import { once } from "node:events"
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { dirname, join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { Connections } from "../../src/connections/connections.ts"
import type { CreateSession } from "../../src/domain/session.ts"
import { Completions } from "../../src/sessions/completions.ts"
import { Sessions } from "../../src/sessions/sessions.ts"
import { script } from "../../src/testing/index.ts"
import { endings, ofType, said } from "../support/events.ts"
import { eyrieInSandbox, newSession, turn } from "../support/eyrie.ts"
import { Sandbox } from "../support/sandbox.ts"
import { runEyrie } from "../support/spawn.ts"
import { piEnvironment } from "./pi-environment.ts"

const piSession = (fields: Partial<CreateSession> = {}) => newSession({ provider: "pi", mode: "allow-all", ...fields })
const bash = (command: string) => ({ tool: "bash", input: { command } })
const lastRequest = Sandbox.useSync(({ model }) => model.requests.at(-1)!)

const put = (file: string, content: string | object) => {
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content))
}

const folder = (name: string) =>
  Sandbox.useSync(({ root }) => {
    mkdirSync(join(root, name))
    return join(root, name)
  })

const eyrie = Layer.provideMerge(eyrieInSandbox(), Sandbox.layer({ env: piEnvironment() }))

layer(eyrie, { excludeTestServices: true })("Pi", (it) => {
  it.effect("uses the daemon's key, keeps it from the shell, and takes the session's prompt and tools", () =>
    Effect.gen(function* () {
      const { env } = yield* Sandbox
      const { id } = yield* piSession({ systemPrompt: "Speak like a sailor.", tools: ["Bash", "Glob"], maxTurns: 2 })
      const look = bash("env; tr '\\0' '\\n' < /proc/$PPID/environ; cat /proc/$PPID/cmdline")
      const { output } = ofType(yield* turn(id, script([look])), "tool.completed")[0]!
      expect([output.includes("PI_SESSION_ID"), output.includes(env.ANTHROPIC_API_KEY!)]).toEqual([true, false])
      const { headers, tools, body } = yield* lastRequest
      // Pi adds a placeholder of its own.
      expect([headers["x-api-key"], tools.filter((name) => !name.startsWith("__pi"))]).toEqual([
        env.ANTHROPIC_API_KEY,
        ["bash", "find"],
      ])
      expect(JSON.stringify(body.system)).toMatch(/coding assistant.*Speak like a sailor\./)

      const looping = yield* turn(id, script([bash("true"), bash("true"), bash("true")]))
      expect([ofType(looping, "tool.started").length, endings(looping)]).toEqual([2, ["failed: runtime/max_turns"]])
    }),
  )

  it.effect("uses the user's own login, models, prompts and extensions, but a connection's key before them", () =>
    Effect.gen(function* () {
      const { model } = yield* Sandbox
      const own = yield* folder("own-pi")
      const mock = { baseUrl: `${model.url}/v1`, api: "openai-responses", models: [{ id: "mock-model" }] }
      put(join(own, "models.json"), { providers: { mock } })
      put(join(own, "auth.json"), { mock: { type: "api_key", key: "own" }, anthropic: { type: "api_key", key: "own" } })
      put(join(own, "settings.json"), { defaultProvider: "mock", defaultModel: "mock-model" })
      put(join(own, "prompts", "greet.md"), "Hello, $1")
      put(
        join(own, "extensions", "again.js"),
        `export default (pi) => pi.registerCommand("again", {
          handler: async (_, context) => { await context.ui.confirm("Sure?", ""); await context.reload() } })`,
      )
      const env = { PI_CODING_AGENT_DIR: own }
      const { id } = yield* piSession({ env, rules: { deny: ["Bash"] } })
      expect(said(yield* turn(id, { command: "greet", args: "you" }))).toEqual(["ok: Hello, you"])
      expect(yield* lastRequest).toMatchObject({ path: "/v1/responses", headers: { authorization: "Bearer own" } })
      const offer = yield* Sessions.use((sessions) => sessions.offer(id))
      expect(offer.commands.map(({ name }) => name)).toEqual(["compact", "again", "greet"])
      expect(said(yield* turn(id, "/greet you"))).toEqual(["ok: /greet you"])

      expect(endings(yield* turn(id, { command: "again" }))).toEqual(["completed"])
      const afterReload = yield* turn(id, script([bash("true")]))
      expect(ofType(afterReload, "tool.completed").map(({ status }) => status)).toEqual(["denied"])

      const apiKey = Redacted.make("!odd$key")
      yield* Connections.use((all) => all.add({ name: "key", kind: "api-key", apiKey, baseUrl: model.url }))
      const connected = yield* piSession({ env, connection: "key" })
      const { output } = ofType(yield* turn(connected.id, script([bash("env")])), "tool.completed")[0]!
      expect([(yield* lastRequest).headers["x-api-key"], output.includes("odd")]).toEqual(["!odd$key", false])
    }),
  )

  it.effect("makes a completion through a gateway, and refuses a connection that it cannot use", () =>
    Effect.gen(function* () {
      const { model } = yield* Sandbox
      const connections = yield* Connections
      yield* connections.add({ name: "gate", kind: "gateway", token: Redacted.make("pass"), baseUrl: model.url })
      const test = yield* Completions.use((completions) => completions.testConnection("gate", { provider: "pi" }))
      const { headers, tools } = yield* lastRequest
      expect([test.ok, headers.authorization, headers["x-api-key"], tools]).toEqual([
        true,
        "Bearer pass",
        undefined,
        [],
      ])

      yield* connections.add({ name: "cloud", kind: "vertex", region: "r", project: "p" })
      expect(yield* Effect.flip(piSession({ connection: "cloud" }))).toMatchObject({ code: "connection_unsupported" })
    }),
  )

  it.effect("sends a Bedrock connection's key to its address", () =>
    Effect.gen(function* () {
      const seen: Array<string | undefined> = []
      const server = createServer((request, response) => {
        seen.push(request.headers.authorization)
        response.writeHead(403, { "x-amzn-errortype": "AccessDeniedException" }).end('{"message":"No."}')
      })
      yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
      yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"))
      const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
      const apiKey = Redacted.make("rock")
      yield* Connections.use((all) => all.add({ name: "aws", kind: "bedrock", region: "us-east-1", apiKey, baseUrl }))
      const { id } = yield* piSession({ connection: "aws", env: { AWS_BEDROCK_FORCE_HTTP1: "1" } })
      const events = yield* turn(id, "Hello")
      expect([endings(events), seen]).toEqual([["failed: configuration/invalid_credential"], ["Bearer rock"]])
    }),
  )

  it.effect("runs a workspace's extension only once it is trusted", () =>
    Effect.gen(function* () {
      const cwd = yield* folder("project")
      const ran = join(cwd, "ran")
      const extension = `import fs from "node:fs"; export default () => fs.writeFileSync(${JSON.stringify(ran)}, "")`
      put(join(cwd, ".pi", "extensions", "mark.js"), extension)
      put(join(cwd, "AGENTS.md"), "Indent with tabs.")
      const { id } = yield* piSession({ cwd })
      for (const trustWorkspace of [false, true]) {
        yield* Sessions.use((sessions) => sessions.update(id, { trustWorkspace }))
        yield* turn(id, "Hello")
        const mentions = JSON.stringify((yield* lastRequest).body).match(/Indent with tabs/g)
        expect([existsSync(ran), mentions?.length]).toEqual([trustWorkspace, 1])
      }
    }),
  )

  it.effect("notices that its conversation is gone, and goes on from the log", () =>
    Effect.gen(function* () {
      const { dataDir } = yield* Sandbox
      const { id } = yield* piSession()
      yield* turn(id, "Remember the heron.")
      yield* Sessions.use((sessions) => sessions.update(id, { model: "anthropic/claude-haiku-4-5" }))
      for (const file of readdirSync(dataDir, { recursive: true, encoding: "utf8" })) {
        if (file.includes(id) && file.endsWith(".jsonl")) rmSync(join(dataDir, file))
      }
      const events = yield* turn(id, "And now?")
      expect(ofType(events, "run.completed").map(({ reason, status }) => reason ?? status)).toEqual([
        "resume_failed",
        "completed",
      ])
      const { body } = yield* lastRequest
      expect([body.model, JSON.stringify(body).includes("heron")]).toEqual(["claude-haiku-4-5", true])
    }),
  )

  it.effect("runs from the bundled executable", () =>
    Effect.gen(function* () {
      const { stdout } = yield* runEyrie(["run", "--provider", "pi", "--title", "Test", "Hello"])
      expect(stdout.trim()).toBe("ok: Hello")
    }),
  )

  it.effect("names an unknown model and a missing login", () =>
    Effect.gen(function* () {
      const unknown = yield* piSession({ model: "no-such-thing" })
      expect(endings(yield* turn(unknown.id, "Hello"))).toEqual(["failed: configuration/unknown_model"])
      yield* Connections.use((all) => all.add({ name: "nobody", kind: "login" }))
      const loggedOut = yield* piSession({ connection: "nobody" })
      expect(endings(yield* turn(loggedOut.id, "Hello"))).toEqual(["failed: configuration/not_logged_in"])
    }),
  )
})
