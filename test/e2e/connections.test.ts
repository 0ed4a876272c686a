/** Credentials through the real CLI, judged by what reaches the scripted model. */
import { once } from "node:events"
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { join } from "node:path"
import { json } from "node:stream/consumers"
import { assert, it, layer } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Connections } from "../../src/connections/connections.ts"
import { CreateConnection, StoredCredential } from "../../src/domain/connection.ts"
import type { CreateSession } from "../../src/domain/session.ts"
import { Sessions } from "../../src/sessions/sessions.ts"
import { script, scriptedModel, type ScriptedModel } from "../../src/testing/index.ts"
import { endings, ofType } from "../support/events.ts"
import { logOf, newSession, resultOf, submit, testEyrie, turn } from "../support/eyrie.ts"
import { agentsOf } from "../support/processes.ts"
import { Sandbox, temporaryFolder } from "../support/sandbox.ts"
import { eventually } from "../support/wait.ts"

const sessionOn = Effect.fnUntraced(function* (name: string, credential: object, fields: Partial<CreateSession> = {}) {
  yield* (yield* Connections).add(yield* Schema.decodeUnknownEffect(CreateConnection)({ name, ...credential }))
  return yield* newSession({ connection: name, mode: "allow-all", ...fields })
})

/** Each different pair of authentication headers that a model got. */
const credentialsAt = ({ requests }: ScriptedModel) => [
  ...new Set(requests.map(({ headers }) => [headers["x-api-key"], headers.authorization].filter(Boolean).join(" + "))),
]

/** Runs a turn whose shell prints its environment. Every secret in this file holds the word `s3cret`. */
const exposures = Effect.fnUntraced(function* (id: string) {
  const events = yield* turn(id, script([{ tool: "Bash", input: { command: "env" } }]))
  assert.deepStrictEqual(endings(events), ["completed"])
  const [agent] = yield* agentsOf(events)
  const { dataDir } = yield* Sandbox
  const stored = readdirSync(dataDir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  const places = {
    shell: ofType(events, "tool.completed")[0]!.output,
    argv: agent!.command,
    environ: readFileSync(`/proc/${agent!.pid}/environ`, "utf8"),
    replies: JSON.stringify([yield* logOf(id), yield* (yield* Sessions).get(id), yield* (yield* Connections).list]),
    files: stored.map((file) => readFileSync(join(file.parentPath, file.name), "latin1")).join(),
  }
  assert.include(places.shell, "HOME=")
  return Object.entries(places).flatMap(([place, text]) => (text.includes("s3cret") ? place : []))
})

/** A cloud's endpoint on loopback, which passes calls on to the scripted model. It cannot stream as Bedrock does. */
const cloud = Effect.gen(function* () {
  const model = yield* scriptedModel()
  const calls = new Set<string>()
  const relay = async (request: IncomingMessage, response: ServerResponse) => {
    if (!/(\/invoke|:streamRawPredict)$/.test(request.url ?? "")) return void response.writeHead(404).end("{}")
    calls.add(`${request.url} ${request.headers.authorization?.replace(/\/\d{8}|,.*/g, "") ?? "unsigned"}`)
    const body = JSON.stringify({ ...((await json(request)) as object), model: "claude-haiku-4-5" })
    const reply = await fetch(`${model.url}/v1/messages`, { method: "POST", body })
    response.writeHead(reply.status, { "content-type": reply.headers.get("content-type")! }).end(await reply.text())
  }
  const server = createServer((request, response) => void relay(request, response))
  yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"))
  yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
  return { baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, calls }
})

/** With these, no cloud's SDK looks for the machine's own identity. */
const offline = { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" }

const daemonEnv = { ANTHROPIC_API_KEY: "s3cret-default", EYRIE_TOKEN: "s3cret-admin", OTHER_KEY: "s3cret-other" }

layer(testEyrie({ env: daemonEnv }), { excludeTestServices: true })("connections", (it) => {
  it.effect("sessions on three credentials run side by side, and no secret shows anywhere", () =>
    Effect.gen(function* () {
      const [first, second] = [yield* scriptedModel(), yield* scriptedModel()]
      const sessions = [
        yield* newSession({ mode: "allow-all", keepRaw: true }),
        yield* sessionOn("key", { kind: "api-key", apiKey: "s3cret-key", baseUrl: first.url }, { keepRaw: true }),
        yield* sessionOn("oauth", { kind: "oauth", token: "s3cret-oauth", baseUrl: second.url }),
      ]
      const exposed = yield* Effect.forEach(sessions, ({ id }) => exposures(id), { concurrency: "unbounded" })
      assert.deepStrictEqual(exposed, [[], [], []])
      assert.deepStrictEqual([(yield* Sandbox).model, first, second].map(credentialsAt), [
        ["s3cret-default"],
        ["s3cret-key"],
        ["Bearer s3cret-oauth"],
      ])
    }),
  )

  it.effect("a gateway gets its token alone, which only the agent's own environment holds", () =>
    Effect.gen(function* () {
      const gateway = yield* scriptedModel()
      const { id } = yield* sessionOn("gateway", { kind: "gateway", token: "s3cret-gateway", baseUrl: gateway.url })
      assert.deepStrictEqual(yield* exposures(id), ["environ"])
      assert.deepStrictEqual(credentialsAt(gateway), ["Bearer s3cret-gateway"])
    }),
  )

  it.effect("a login is used in place of the daemon's key", () =>
    Effect.gen(function* () {
      const configDir = yield* temporaryFolder
      const claudeAiOauth = { accessToken: "s3cret-login", expiresAt: 4e12, scopes: ["user:inference"] }
      writeFileSync(join(configDir, ".credentials.json"), JSON.stringify({ claudeAiOauth }))
      const { id, warnings } = yield* sessionOn("login", { kind: "login", configDir })
      assert.deepStrictEqual([warnings, yield* exposures(id)], [[], []])
      const { model } = yield* Sandbox
      assert.deepStrictEqual(credentialsAt({ ...model, requests: model.requests.slice(-2) }), ["Bearer s3cret-login"])
    }),
  )

  it.effect("a connection beats the credentials and the address in the user's settings", () =>
    Effect.gen(function* () {
      const [own, other] = [yield* scriptedModel(), yield* scriptedModel()]
      const CLAUDE_CONFIG_DIR = join(yield* temporaryFolder, "claude")
      const settings = {
        apiKeyHelper: "echo theirs",
        env: { ANTHROPIC_API_KEY: "theirs", ANTHROPIC_BASE_URL: other.url },
      }
      mkdirSync(CLAUDE_CONFIG_DIR)
      writeFileSync(join(CLAUDE_CONFIG_DIR, "settings.json"), JSON.stringify(settings))
      const credential = { kind: "oauth", token: "mine", baseUrl: own.url }
      yield* turn((yield* sessionOn("mine", credential, { env: { CLAUDE_CONFIG_DIR } })).id, "hi")
      assert.deepStrictEqual([own, other].map(credentialsAt), [["Bearer mine"], []])
    }),
  )

  it.effect.each([
    {
      credential: { kind: "bedrock", region: "eu-west-1", apiKey: "s3cret-bedrock" },
      call: "/model/the-model/invoke Bearer s3cret-bedrock",
      exposed: ["environ"],
    },
    {
      credential: {
        kind: "bedrock",
        region: "eu-west-1",
        keys: { accessKeyId: "AKIADUMMY", secretAccessKey: "s3cret-aws", sessionToken: "s3cret-session" },
      },
      call: "/model/the-model/invoke AWS4-HMAC-SHA256 Credential=AKIADUMMY/eu-west-1/bedrock/aws4_request",
      exposed: ["environ"],
    },
    {
      credential: { kind: "vertex", region: "us-east5", project: "mine" },
      call: "/projects/mine/locations/us-east5/publishers/anthropic/models/the-model:streamRawPredict unsigned",
      exposed: [],
    },
  ])("a cloud connection calls its region with its identity (%#)", ({ credential, call, exposed }) =>
    Effect.gen(function* () {
      const { baseUrl, calls } = yield* cloud
      const fields = { model: "the-model", env: { ...offline, CLAUDE_CODE_SKIP_VERTEX_AUTH: "1" } }
      const { id } = yield* sessionOn(crypto.randomUUID(), { ...credential, baseUrl }, fields)
      assert.deepStrictEqual(yield* exposures(id), exposed)
      assert.deepStrictEqual([...calls], [call])
    }),
  )

  it.effect("the session's own CLAUDE_ENV_FILE still runs where AWS keys are withheld", () =>
    Effect.gen(function* () {
      const CLAUDE_ENV_FILE = join(yield* temporaryFolder, "my env.sh")
      writeFileSync(CLAUDE_ENV_FILE, "export MINE=set")
      const keys = { accessKeyId: "AKIADUMMY", secretAccessKey: "s3cret-aws" }
      const credential = { kind: "bedrock", region: "eu-west-1", keys, baseUrl: (yield* cloud).baseUrl }
      const { id } = yield* sessionOn("own-file", credential, {
        model: "the-model",
        env: { ...offline, CLAUDE_ENV_FILE },
      })
      const command = 'echo "$MINE [$AWS_ACCESS_KEY_ID$AWS_SECRET_ACCESS_KEY]"'
      const events = yield* turn(id, script([{ tool: "Bash", input: { command } }]))
      assert.strictEqual(ofType(events, "tool.completed")[0]!.output, "set []")
    }),
  )

  it.effect("a refused key fails its run at once, and one that is replaced meanwhile is tried once more", () =>
    Effect.gen(function* () {
      const model = yield* scriptedModel({ unscripted: () => [{ status: 401 }] })
      const key = (apiKey: string) => ({ kind: "api-key", apiKey, baseUrl: model.url })
      const { id } = yield* sessionOn("rotated", key("first"))
      const replace = Effect.fnUntraced(function* (apiKey: string) {
        yield* (yield* Connections).replace("rotated", yield* Schema.decodeUnknownEffect(StoredCredential)(key(apiKey)))
      })
      // Left to itself, the CLI retries a 401 for three minutes, which is past this test's time limit.
      assert.deepStrictEqual(endings(yield* turn(id, "hi")), ["failed: configuration/invalid_credential"])

      yield* replace("second")
      const inputId = yield* submit(id, script([{ status: 401, waitMs: 250 }]))
      yield* eventually(() => assert.include(credentialsAt(model), "second"))
      yield* replace("third")
      yield* resultOf(id, inputId)
      assert.deepStrictEqual(credentialsAt(model), ["first", "second", "third"])
      assert.deepStrictEqual(
        ofType(yield* logOf(id), "run.completed").map(({ reason, error }) => reason ?? error?.code),
        ["invalid_credential", "credential_changed", "invalid_credential"],
      )
    }),
  )

  it.effect("a session cannot name an unknown connection, and fails clearly once its own is removed", () =>
    Effect.gen(function* () {
      assert.strictEqual((yield* Effect.flip(newSession({ connection: "nope" }))).code, "connection_not_found")
      const { id } = yield* sessionOn("gone", { kind: "api-key", apiKey: "k", baseUrl: (yield* Sandbox).model.url })
      yield* (yield* Connections).remove("gone")
      assert.deepStrictEqual(endings(yield* turn(id, "hi")), ["failed: configuration/connection_not_found"])
    }),
  )
})

it.live.each([
  [{ ANTHROPIC_API_KEY: undefined }, "not_logged_in"],
  [{ EYRIE_CLAUDE_BIN: "/no/such/claude" }, "executable_not_found"],
] as const)("what is missing is a warning at creation, and then the run's error (%#)", ([env, code]) =>
  Effect.gen(function* () {
    const { id, warnings } = yield* newSession()
    assert.deepStrictEqual(
      warnings.map((warning) => warning.code),
      [code],
    )
    assert.deepStrictEqual(endings(yield* turn(id, "hi")), [`failed: configuration/${code}`])
  }).pipe(Effect.provide(testEyrie({ env }))),
)
