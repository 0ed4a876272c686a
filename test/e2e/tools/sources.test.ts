/** An agent gets a source to work: it tests it, switches it on, and has a person give what it lacks. */
import { expect, it, layer } from "@effect/vitest"
import { Effect, Ref } from "effect"
import { Sessions } from "../../../src/sessions/sessions.ts"
import { Sources } from "../../../src/sources/sources.ts"
import { script } from "../../../src/testing/index.ts"
import { DaemonAddress } from "../../../src/tools/daemon-address.ts"
import { everything, SECRET } from "../../sources/support/pool.ts"
import { consent, guardedServer, webServer } from "../../sources/support/web.ts"
import { endings, ofType } from "../../support/events.ts"
import { eyrieInSandbox, logOf, newSession, resultOf, submit, testEyrie, turn, waitFor } from "../../support/eyrie.ts"
import { brokenGuarantees } from "../../support/guarantees.ts"
import { Sandbox } from "../../support/sandbox.ts"
import { answering, calls, outputs, use } from "./support.ts"

const SLOW = "trigger-long-running-operation"
const model = {
  unscripted: ({ tools }: { readonly tools: ReadonlyArray<string> }) =>
    tools.includes(`mcp__all__${SLOW}`) ? [{ tool: `mcp__all__${SLOW}`, input: { duration: 0.1, steps: 50 } }] : [],
}

const addVault = Effect.gen(function* () {
  const { origin: url } = yield* webServer(({ headers }) =>
    headers.get("authorization") === `Bearer ${SECRET}` ? Response.json({}) : new Response(null, { status: 401 }),
  )
  yield* (yield* Sources).add({ name: "vault", kind: "rest", url, auth: { kind: "bearer" } })
})

const allThatWasSaid = Effect.fnUntraced(function* (id: string) {
  return JSON.stringify([yield* logOf(id), (yield* Sandbox).model.requests])
})

layer(testEyrie({ model }), { excludeTestServices: true })("Tools for sources", (it) => {
  const shared = Effect.runSync(Effect.cached(newSession({ mode: "allow-all" })))

  it.effect("sends a person to sign in, and goes on when they have", () =>
    Effect.gen(function* () {
      const sources = yield* Sources
      const { id } = yield* shared
      yield* sources.add({ name: "guarded", kind: "mcp-http", url: (yield* guardedServer()).url })
      const signIn = use("sign_in", { source: "guarded" })
      expect(yield* calls(id, use("test_source", { source: "guarded", activate: true }), signIn)).toEqual([
        expect.stringMatching(/^error: The source "guarded" needs a credential or a sign-in/),
        "error: A sign-in needs `eyrie serve`. Ask the user to run: eyrie sources login guarded",
      ])

      yield* Ref.set(yield* DaemonAddress, "http://127.0.0.1:7477")
      const inputId = yield* submit(id, script([signIn]))
      const { preview = "" } = yield* waitFor(id, "approval.requested")
      yield* sources.finishSignIn(yield* consent(preview))
      yield* resultOf(id, inputId)
      expect(outputs(yield* logOf(id)).at(-1)).toBe('The source "guarded" works. Its tools: whoami, wait.')
      expect(yield* (yield* Sessions).get(id)).toMatchObject({ pendingApprovals: 0, sources: [] })
      expect(JSON.stringify((yield* Sandbox).model.requests)).not.toContain("code_challenge")
    }),
  )

  it.effect("keeps a credential from the model and the log", () =>
    Effect.gen(function* () {
      const { id } = yield* shared
      yield* addVault
      const ask = (name: string, more = {}) => ({ id: name, ...use("ask_credential", { source: "vault", ...more }) })
      const inputId = yield* submit(id, script([ask("odd", { fields: ["pin"] }), ask("refused"), ask("given")]))
      yield* answering(id, "refused", { decision: "deny", message: "Later." })
      yield* answering(id, "given", { decision: "allow", answers: { token: `${SECRET}\n` } })
      yield* resultOf(id, inputId)
      expect(outputs(yield* logOf(id)).slice(-3)).toEqual([
        'error: The secrets of the source "vault" are: token.',
        "error: The user did not do it. Later.",
        'The source "vault" works. Its tools: request.',
      ])
      expect(yield* allThatWasSaid(id)).not.toContain(SECRET)
    }),
  )

  it.effect("switches a source on in mid-turn, goes on once with its tools, and tells of their progress", () =>
    Effect.gen(function* () {
      const { id } = yield* shared
      yield* (yield* Sources).add(everything("all"))
      const events = yield* turn(id, script([use("test_source", { source: "all", activate: true })]))
      expect(endings(events)).toEqual(["cancelled", "completed"])
      expect(outputs(events)).toEqual([
        expect.stringContaining("It is switched on."),
        expect.stringContaining("Long running operation completed"),
      ])
      const progress = ofType(events, "notice").filter(({ code }) => code === "tool_progress")
      expect(progress[0]?.message).toBe(`${SLOW}: 1 of 50`)
      expect(progress.length).toBeLessThan(25)
      expect(brokenGuarantees(yield* logOf(id))).toEqual([])
    }),
  )
})

it.live("keeps a credential that is given after a restart", () =>
  Effect.gen(function* () {
    const before = Effect.gen(function* () {
      yield* addVault
      const { id } = yield* newSession()
      const inputId = yield* submit(id, script([{ id: "asked", ...use("ask_credential", { source: "vault" }) }]))
      return yield* Effect.as(waitFor(id, "approval.requested"), { id, inputId })
    })
    const { id, inputId } = yield* Effect.provide(before, eyrieInSandbox())
    yield* Effect.gen(function* () {
      yield* answering(id, "asked", { decision: "allow", answers: { token: SECRET } })
      expect((yield* resultOf(id, inputId)).status).toBe("completed")
      expect((yield* (yield* Sources).test("vault")).state).toBe("ready")
      expect(yield* allThatWasSaid(id)).not.toContain(SECRET)
    }).pipe(Effect.provide(eyrieInSandbox()))
  }).pipe(Effect.provide(Sandbox.layer())),
)
