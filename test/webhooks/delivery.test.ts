import { expect, it, layer } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import { SqlClient } from "effect/sql"
import { TestClock } from "effect/testing"
import { Webhook } from "standardwebhooks"
import type { CreateWebhook } from "../../src/domain/webhook.ts"
import { Sessions } from "../../src/sessions/sessions.ts"
import { fakeScript } from "../../src/testing/index.ts"
import { WebhookDelivery } from "../../src/webhooks/delivery.ts"
import { Webhooks } from "../../src/webhooks/webhooks.ts"
import { testServer, withClient } from "../http/server.ts"
import { redirect, webServer } from "../sources/support/web.ts"
import { ofType } from "../support/events.ts"
import { eyrieInSandbox, newSession, turn, waitFor } from "../support/eyrie.ts"
import { Sandbox } from "../support/sandbox.ts"
import { eventually } from "../support/wait.ts"

const quiet = Logger.layer([])

/** An endpoint that keeps what it gets. `reply` is given the number of earlier requests. */
const endpoint = Effect.fnUntraced(function* (
  reply: (earlier: number) => Response | Promise<Response> = () => new Response(),
) {
  const got: Array<{ readonly headers: Record<string, string>; readonly body: string }> = []
  const { origin } = yield* webServer(async (request) =>
    reply(got.push({ headers: Object.fromEntries(request.headers), body: await request.text() }) - 1),
  )
  return { url: `${origin}/hook`, got }
})

const register = (request: CreateWebhook) =>
  Effect.acquireRelease(
    withClient(({ webhooks }) => webhooks.add(request)),
    ({ id }) => withClient(({ webhooks }) => webhooks.remove(id)),
  )

const standing = (expected: ReadonlyArray<object>) =>
  eventually(Webhooks.use(({ list }) => Effect.map(list, (all) => expect(all).toMatchObject(expected))))

layer(Layer.provideMerge(testServer(), quiet), { excludeTestServices: true })("a webhook", (it) => {
  it.effect("gets the events that it asked for, signed so that the reference library accepts them", () =>
    Effect.gen(function* () {
      const [all, runs] = [yield* endpoint(), yield* endpoint()]
      const { secret } = yield* register({ url: all.url })
      yield* register({ url: runs.url, types: ["run.completed"] })
      const sessions = yield* Sessions
      const { id } = yield* newSession()
      yield* sessions.submit(id, { text: fakeScript([{ tool: "Bash", input: { command: "rm é" } }]) })
      const asked = yield* waitFor(id, "approval.requested")
      yield* sessions.answer(asked.approvalId, { decision: "deny" })
      const ended = yield* waitFor(id, "run.completed")
      // A fork starts with a copy of that run, which is no news.
      yield* sessions.fork(id)

      yield* standing([{ pending: 0, error: null }, { pending: 0 }])
      expect(all.got.map(({ body, headers }) => new Webhook(secret).verify(body, headers))).toEqual(
        [asked, ended].map((data) => ({ type: data.type, timestamp: data.at, data })),
      )
      expect(runs.got.map(({ body }) => JSON.parse(body).type)).toEqual(["run.completed"])
      expect(() => runs.got.map(({ body, headers }) => new Webhook(secret).verify(body, headers))).toThrow("signature")
      expect(JSON.stringify(yield* (yield* SqlClient.SqlClient)`SELECT * FROM webhooks`)).not.toContain(secret.slice(6))
    }),
  )

  it.effect("that hangs holds up no other, and one that redirects is not followed", () =>
    Effect.gen(function* () {
      const [hanging, elsewhere] = [yield* endpoint(() => new Promise(() => {})), yield* endpoint()]
      const moved = yield* endpoint((earlier) => (earlier === 0 ? redirect(elsewhere.url, 307) : new Response()))
      yield* register({ url: hanging.url })
      yield* register({ url: moved.url })
      yield* turn((yield* newSession()).id, "hello")
      yield* standing([{ pending: 1 }, { pending: 0, error: null }])
      const [first, second] = moved.got.map(({ headers, body }) => [headers["webhook-id"], body])
      expect([second, elsewhere.got]).toEqual([first, []])
    }),
  )

  it.effect.each(["ftp://127.0.0.1/", "http://user:password@127.0.0.1/", "127.0.0.1"])("cannot be at %s", (url) =>
    withClient(({ webhooks }) => expect(webhooks.add({ url })).rejects.toMatchObject({ code: "invalid_body" })),
  )
})

it.live("what one process leaves undelivered the next sends, with backoff, until it gives up", () =>
  Effect.gen(function* () {
    const failing = yield* endpoint((earlier) =>
      earlier === 0 ? new Promise(() => {}) : new Response(null, { status: 500 }),
    )
    const events = yield* Effect.gen(function* () {
      yield* (yield* Webhooks).add({ url: failing.url })
      return yield* turn((yield* newSession()).id, "hello")
    }).pipe(Effect.provide(eyrieInSandbox({ recover: false })))
    expect(failing.got).toEqual([])

    yield* Effect.gen(function* () {
      const sql = yield* SqlClient.SqlClient
      const clock = yield* Layer.build(TestClock.layer())
      const setTime = (iso = "") => Effect.provide(TestClock.setTime(Date.parse(iso)), clock)
      const start = ofType(events, "run.completed")[0]?.at
      yield* setTime(start)
      yield* Effect.provide(Layer.build(Layer.fresh(WebhookDelivery)), clock)
      yield* eventually(() => expect(failing.got).toHaveLength(1))
      yield* Effect.provide(TestClock.adjust("15 seconds"), clock)
      yield* standing([{ pending: 1, error: "It did not answer within 15 s." }])

      for (let failures = 1; failures <= 20; failures++) {
        const due = sql<{ due_at: string }>`SELECT due_at FROM outbox WHERE failures = ${failures}`
        const [row] = yield* eventually(Effect.filterOrFail(due, (rows) => rows.length > 0))
        yield* setTime(row?.due_at)
      }
      yield* standing([{ pending: 0, error: "It answered 500." }])
      const sent = failing.got.map(({ headers }) => Number(headers["webhook-timestamp"]))
      const gaps = sent.slice(1).map((time, index) => time - (sent[index] ?? 0))
      expect(gaps).toEqual([15 + 1, 4, 16, 64, 256, 1024, 4096, 16_384, ...Array(12).fill(21_600)])
    }).pipe(Effect.scoped, Effect.provide(eyrieInSandbox({ recover: false })))
  }).pipe(Effect.provide([Sandbox.layer({ claude: "fake" }), quiet])),
)
