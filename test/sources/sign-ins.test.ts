import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { TestClock } from "effect/testing"
import { Settings } from "../../src/domain/settings.ts"
import { Pool } from "../../src/sources/pool.ts"
import { Sources } from "../../src/sources/sources.ts"
import { said, testPool } from "./support/pool.ts"
import { consent, guardedServer } from "./support/web.ts"

const DAEMON = "http://127.0.0.1:7477"
const ANSWER = "You sent Bearer ***"

const callback = (name: string) =>
  Sources.use((sources) => Effect.flatMap(sources.startSignIn(name, DAEMON), ({ url }) => consent(url)))
const signIn = (name: string) => Sources.use((sources) => Effect.flatMap(callback(name), sources.finishSignIn))

const signedIn = Effect.fnUntraced(function* (name: string) {
  const server = yield* guardedServer()
  yield* (yield* Sources).add({ name, kind: "mcp-http", url: server.url })
  yield* signIn(name)
  return server
})

/** Callers that wait for another's refresh look again by the clock. */
const ticking = <A, E, R>(work: Effect.Effect<A, E, R>) =>
  Effect.raceFirst(work, Effect.forever(Effect.andThen(TestClock.withLive(Effect.sleep(10)), TestClock.adjust(25))))

const tenAtOnce = (name: string) =>
  Effect.all(
    Array.from({ length: 10 }, () => said(name, "whoami")),
    { concurrency: 10 },
  )

layer(testPool({ idleTimeout: "100 days" }))("OAuth", (it) => {
  it.effect("discovers, registers and signs in with PKCE, and keeps the tokens sealed", () =>
    Effect.gen(function* () {
      const sources = yield* Sources
      const server = yield* guardedServer()
      yield* sources.add({ name: "guarded", kind: "mcp-http", url: server.url })
      expect(yield* (yield* Pool).tools("guarded")).toEqual([])
      expect((yield* sources.get("guarded")).state).toBe("needs_auth")

      const { url } = yield* sources.startSignIn("guarded", DAEMON)
      expect(Object.fromEntries(new URL(url).searchParams)).toEqual({
        response_type: "code",
        client_id: "registered",
        code_challenge: expect.any(String),
        code_challenge_method: "S256",
        redirect_uri: `${DAEMON}/oauth/callback`,
        resource: server.url,
        scope: "use",
        state: expect.any(String),
      })
      const source = yield* sources.finishSignIn(yield* consent(url))
      expect(source).toMatchObject({ state: "ready", tools: ["whoami", "wait"], signedInAt: expect.any(String) })
      expect(yield* said("guarded", "whoami")).toBe(ANSWER)

      const { dataDir } = yield* Settings
      const onDisk = readdirSync(dataDir).map((file) => readFileSync(join(dataDir, file), "latin1"))
      expect(server.issued.filter((token) => [JSON.stringify(source), ...onDisk].join().includes(token))).toEqual([])
    }),
  )

  it.effect("refreshes once before expiry, for ten calls each in two processes", () =>
    Effect.gen(function* () {
      const server = yield* signedIn("early")
      const { dataDir, env } = yield* Settings
      const second = yield* Layer.build(Layer.fresh(testPool({ dataDir, env })))
      yield* TestClock.adjust("54 minutes")
      yield* said("early", "whoami")
      expect(server.grants).toEqual(["authorization_code"])

      yield* TestClock.adjust("2 minutes")
      const both = Effect.all([tenAtOnce("early"), Effect.provide(tenAtOnce("early"), second)], { concurrency: 2 })
      expect((yield* ticking(both)).flat()).toEqual(Array(20).fill(ANSWER))
      expect(server.grants).toEqual(["authorization_code", "refresh_token"])
      expect(server.state.refused).toBe(0)
    }),
  )

  it.effect("refreshes once when a token is revoked, and runs each call once", () =>
    Effect.gen(function* () {
      const server = yield* signedIn("revoked")
      server.state.access.clear()
      expect(yield* ticking(tenAtOnce("revoked"))).toEqual(Array(10).fill(ANSWER))
      expect([server.grants, server.calls.length]).toEqual([["authorization_code", "refresh_token"], 10])
    }),
  )

  it.effect("keeps its sign-in while the token endpoint is down, and drops it when that refuses", () =>
    Effect.gen(function* () {
      const { state } = yield* signedIn("outage")
      state.isDown = true
      yield* TestClock.adjust("56 minutes")
      expect(yield* said("outage", "whoami")).toBe(ANSWER)
      yield* TestClock.adjust("5 minutes")
      expect(yield* said("outage", "whoami")).toMatch(
        /^error: Source "outage" failed: its token could not be refreshed/,
      )
      state.isDown = false
      expect(yield* said("outage", "whoami")).toBe(ANSWER)

      state.refresh.clear()
      yield* TestClock.adjust("2 hours")
      expect(yield* said("outage", "whoami")).toMatch(/needs the user .*: its sign-in has ended \(invalid_grant\)/)
      expect(yield* (yield* Sources).get("outage")).not.toHaveProperty("signedInAt")
      yield* signIn("outage")
      expect(yield* said("outage", "whoami")).toBe(ANSWER)
    }),
  )

  it.effect("refuses a callback that is made up, used, late, refused, from another issuer or for another URL", () =>
    Effect.gen(function* () {
      const sources = yield* Sources
      const server = yield* signedIn("strict")
      const refusal = (query: { state: string }) =>
        Effect.map(Effect.flip(sources.finishSignIn(query)), (it) => it.code)
      expect(yield* refusal({ state: "made-up" })).toBe("sign_in_unknown")
      const used = yield* callback("strict")
      yield* sources.finishSignIn(used)
      expect(yield* refusal(used)).toBe("sign_in_unknown")
      const late = yield* callback("strict")
      yield* TestClock.adjust("16 minutes")
      expect(yield* refusal(late)).toBe("sign_in_unknown")
      const foreign = { ...(yield* callback("strict")), iss: "https://other.example" }
      expect(yield* refusal(foreign)).toBe("sign_in_failed")
      const denied = { state: (yield* callback("strict")).state, error: "access_denied" }
      expect(yield* refusal(denied)).toBe("sign_in_failed")

      const outdated = yield* callback("strict")
      const moved = yield* sources.replace("strict", { name: "strict", kind: "mcp-http", url: `${server.origin}/v2` })
      expect(moved).not.toHaveProperty("signedInAt")
      expect(yield* refusal(outdated)).toBe("sign_in_unknown")
      expect(server.grants).toEqual(["authorization_code", "authorization_code"])
    }),
  )

  it.effect("signs a REST source in at endpoints that it was given", () =>
    Effect.gen(function* () {
      const { origin } = yield* guardedServer()
      const endpoints = { authorizationUrl: `${origin}/authorize`, tokenUrl: `${origin}/token` }
      const auth = { kind: "oauth", clientId: "known", ...endpoints } as const
      expect((yield* (yield* Sources).add({ name: "api", kind: "rest", url: `${origin}/v1`, auth })).state).toBe(
        "needs_auth",
      )
      yield* signIn("api")
      expect(yield* said("api", "request", { path: "/me" })).toBe("HTTP 200 OK\nwelcome")
    }),
  )
})
