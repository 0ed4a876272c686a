/** Any node takes any request, and only those that have the cluster's key take part. */
import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { connect as dialTls } from "node:tls"
import { NodeServices } from "@effect/platform-node"
import { expect, layer } from "@effect/vitest"
import { Array as Arr, Effect, Fiber, Stream } from "effect"
import { findAddress } from "../../../src/cli/daemon/address.ts"
import { createClient, type Event } from "../../../src/client/index.ts"
import { MIGRATED_MARK } from "../../../src/store/database.ts"
import { fakeScript } from "../../../src/testing/index.ts"
import { webServer } from "../../sources/support/web.ts"
import { ofType, reportIn, said } from "../../support/events.ts"
import { brokenGuarantees } from "../../support/guarantees.ts"
import { connect } from "../../support/remote.ts"
import { Sandbox } from "../../support/sandbox.ts"
import { runEyrie, startDaemon } from "../../support/spawn.ts"
import { eventually } from "../../support/wait.ts"
import { clusterSandbox, ownerOf, Postgres, readInto, rowsOf, settled, startNode } from "./support.ts"

const ask = Effect.promise

layer(Postgres.layer, { excludeTestServices: true })((it) => {
  it.effect("nodes with data folders of their own are one service", () =>
    Effect.gen(function* () {
      const nodes = yield* Effect.all([startNode("a"), startNode("b")], { concurrency: 2 })
      const [{ client: a }, { client: b, url }] = nodes
      yield* settled(2)
      const hooks: Array<string> = []
      const { origin } = yield* webServer(async (request) => (hooks.push(await request.text()), new Response()))
      yield* ask(() => a.webhooks.add({ url: origin, types: ["run.completed"] }))
      const { secret } = yield* ask(() => a.tokens.create({ name: "reader", scopes: ["read"] }))
      expect(yield* ask(() => createClient({ url, token: secret }).tokens.current())).toMatchObject({ name: "reader" })
      const everything = yield* Stream.fromAsyncIterable(
        b.events({ after: "0", types: ["run.completed"] }),
        String,
      ).pipe(Stream.take(8), Stream.runCollect, Effect.forkChild)

      const { cwd } = yield* Sandbox
      const conversation = Effect.gen(function* () {
        const { id } = yield* ask(() => a.sessions.create({ cwd, title: "Shared", env: { SEALED: "a secret" } }))
        const input = {
          text: fakeScript([{ say: "Café \0 {n} ", repeat: 50 }, { tool: "Invented" }, { report: true }]),
          attachments: [{ name: "notes.txt", data: btoa("an osprey") }],
        }
        const [first, again] = yield* ask(() =>
          Promise.all([a, b].map(({ sessions }) => sessions.submit(id, input, { idempotencyKey: "once" }))),
        )
        expect(again).toEqual(first)
        const { other } = yield* ownerOf(nodes, id)
        const seen: Array<Event> = []
        yield* readInto(other.client, id, seen, ({ type }) => type === "approval.requested")
        const [approval] = yield* ask(() => other.client.approvals.list(id))
        yield* ask(() => other.client.approvals.answer(approval?.approvalId ?? "", { decision: "allow" }))
        yield* readInto(other.client, id, seen, ({ type }) => type === "run.completed")
        expect([brokenGuarantees(yield* other.logOf(id), seen), reportIn(seen).env.SEALED]).toEqual([[], "a secret"])
        const blobId = ofType(seen, "input.accepted")[0]?.attachments?.[0]?.blobId ?? ""
        for (const { sessions } of [a, b])
          expect(yield* ask(async () => (await sessions.blob(id, blobId)).text())).toBe("an osprey")
        expect(yield* ask(() => other.client.sessions.update(id, { title: "New" }))).toMatchObject({ title: "New" })
        return id
      })
      const ids = (yield* Effect.all(Arr.replicate(conversation, 8), { concurrency: 4 })).toSorted()

      expect((yield* Fiber.join(everything)).map(({ sessionId }) => sessionId).toSorted()).toEqual(ids)
      yield* eventually(() =>
        expect(hooks.map((body): string => JSON.parse(body).data.sessionId).toSorted()).toEqual(ids),
      )
      expect((yield* ask(() => b.sessions.list({ q: "cafe" }))).items).toHaveLength(8)
      for (const id of ids) yield* ask(() => b.sessions.remove(id))
      expect((yield* ask(() => a.sessions.list())).items).toEqual([])
      // With no daemon on its own folder, a command is the cluster's guest.
      expect(yield* runEyrie(["run", "hello", "--title", "Guest"])).toMatchObject({ code: 0, stdout: "ok: hello\n" })
    }).pipe(Effect.scoped, Effect.provide(clusterSandbox())),
  )

  it.effect("commands find the node that is left in a shared data folder", () =>
    Effect.gen(function* () {
      const [first, second] = yield* Effect.all([startNode("shared"), startNode("shared")])
      yield* first.stop("SIGKILL")
      const dataDir = join((yield* Sandbox).root, "shared")
      yield* eventually(Effect.map(findAddress(dataDir), (url) => expect(url).toBe(second.url)))
    }).pipe(Effect.scoped, Effect.provide([clusterSandbox(), NodeServices.layer])),
  )

  it.effect("a node warns if its token is not that of the last to start", () =>
    Effect.gen(function* () {
      const nodes = [yield* startNode("a"), yield* startNode("b"), yield* startNode("c", { EYRIE_TOKEN: "another" })]
      const warned = () => nodes.map(({ output }) => output.stderr.includes("EYRIE_TOKEN is not that of the node"))
      yield* eventually(() => expect(warned()).toEqual([false, false, true]))
    }).pipe(Effect.scoped, Effect.provide(clusterSandbox())),
  )

  it.effect("a node without the key or the shared folder is refused, and so is a caller on its port", () =>
    Effect.gen(function* () {
      const { root } = yield* Sandbox
      yield* Effect.andThen(startNode("a"), settled(1))
      const [runner] = yield* rowsOf("SELECT address FROM cluster_runners")
      const outcome = yield* Effect.callback<string>((resume) => {
        dialTls({
          host: "127.0.0.1",
          port: Number(/\d+$/.exec(Object(runner).address)?.[0]),
          ciphers: "PSK",
          maxVersion: "TLSv1.2",
          pskCallback: () => ({ psk: Buffer.alloc(32), identity: "eyrie" }),
          checkServerIdentity: () => undefined,
        })
          .on("secureConnect", () => resume(Effect.succeed("admitted")))
          .on("error", ({ message }) => resume(Effect.succeed(message)))
      })
      expect(outcome).toContain("bad record mac")

      const refusal = (env: Record<string, string>) =>
        Effect.map(runEyrie(["serve", "--port", "0"], { env }), ({ code, stderr }) => `${code} ${stderr}`)
      expect(yield* refusal({ EYRIE_SECRET_KEY: "00".repeat(32) })).toMatch(/^2 .*not the key that this cluster uses/)
      expect(yield* refusal({ EYRIE_CLUSTER_ADDRESS: "7478" })).toMatch(/^2 .*must be a host and port/)
      renameSync(join(root, "a"), join(root, "unmounted"))
      mkdirSync(join(root, "a"))
      expect(yield* refusal({})).toMatch(/^2 .*Mount the shared volume/)
    }).pipe(Effect.scoped, Effect.provide(clusterSandbox())),
  )

  it.effect("`eyrie migrate` copies a data folder whole, and its work goes on in the cluster", () =>
    Effect.gen(function* () {
      const { dataDir } = yield* Sandbox
      const alone = yield* startDaemon({ env: { EYRIE_DATABASE_URL: undefined } })
      const { client, begin, logOf } = yield* connect(alone)
      const text = fakeScript([{ say: "An osprey" }, { tool: "Invented" }])
      const { id, inputId } = yield* begin(text, "approval.requested", { env: { SEALED: "a secret" } })
      const { secret } = yield* ask(() => client.tokens.create({ name: "kept", scopes: ["admin"] }))
      const before = yield* logOf(id)
      expect((yield* runEyrie(["migrate"])).stderr).toContain("A daemon already runs")
      yield* alone.stop("SIGKILL")
      writeFileSync(join(dataDir, "secret.key"), "00".repeat(32))
      expect((yield* runEyrie(["migrate"])).stderr).toContain("Set EYRIE_SECRET_KEY to the key in")
      writeFileSync(join(dataDir, "secret.key"), (yield* Sandbox).env.EYRIE_SECRET_KEY ?? "")
      expect(yield* runEyrie(["migrate"])).toMatchObject({ code: 0 })
      const forgetful = yield* runEyrie(["run", "-s", id, "hello"], { env: { EYRIE_DATABASE_URL: undefined } })
      expect(forgetful).toMatchObject({ code: 2, stderr: expect.stringContaining("was copied to PostgreSQL") })
      rmSync(join(dataDir, MIGRATED_MARK))
      expect((yield* runEyrie(["migrate"])).stderr).toContain("has used this PostgreSQL database already")

      const node = yield* connect({ url: (yield* startNode("b")).url, token: secret })
      const { sessions, approvals } = node.client
      expect((yield* ask(() => sessions.list({ q: "osprey" }))).items).toMatchObject([{ id }])
      const [approval] = yield* ask(() => approvals.list(id))
      yield* ask(() => approvals.answer(approval?.approvalId ?? "", { decision: "deny" }))
      yield* ask(() => sessions.result(id, inputId))
      yield* ask(async () =>
        sessions.result(id, (await sessions.submit(id, { text: fakeScript([{ report: true }]) })).inputId),
      )
      const log = yield* node.logOf(id)
      expect(log.slice(0, before.length)).toEqual(before)
      expect([said(log)[1], reportIn(log).env.SEALED, brokenGuarantees(log)]).toEqual(["ok: Continue.", "a secret", []])
    }).pipe(Effect.scoped, Effect.provide(clusterSandbox())),
  )
})
