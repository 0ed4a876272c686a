import { execFileSync } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { fakeScript } from "../../src/testing/index.ts"
import { guardedServer } from "../sources/support/web.ts"
import { newSession, turn, waitFor } from "../support/eyrie.ts"
import { Sandbox } from "../support/sandbox.ts"
import { testServer, withClient } from "./server.ts"

layer(testServer({ limits: { queuedInputs: 1, promptBytes: 1000 } }), { excludeTestServices: true })(
  "the client",
  (it) => {
    it.effect("queues, withdraws and interrupts, and meets the limits on inputs", () =>
      Effect.gen(function* () {
        const { id } = yield* newSession()
        const text = fakeScript([{ say: "Busy.", stall: true }])
        const running = yield* withClient(({ sessions }) => sessions.submit(id, { text }))
        yield* waitFor(id, "message.delta")
        yield* withClient(async ({ sessions }) => {
          await expect(sessions.submit(id, { text: "" })).rejects.toMatchObject({ status: 400 })
          await expect(sessions.submit(id, { text: "x".repeat(1001) })).rejects.toMatchObject({ status: 413 })
          const { inputId } = await sessions.submit(id, { text: "Next" })
          await expect(sessions.submit(id, { text: "One too many" })).rejects.toMatchObject({ status: 429 })
          expect(await sessions.queued(id)).toEqual([{ inputId, text: "Next", delivery: "queue" }])
          await sessions.withdraw(id, inputId)
          expect(await sessions.result(id, inputId)).toMatchObject({ status: "cancelled", runId: null })

          // A caller that stops waiting cancels nothing.
          const signal = AbortSignal.timeout(20)
          await expect(sessions.result(id, running.inputId, { signal })).rejects.toMatchObject({ name: "TimeoutError" })
          expect((await sessions.get(id)).state).toBe("running")
          await sessions.interrupt(id)
          expect(await sessions.result(id, running.inputId)).toMatchObject({ status: "cancelled", text: "Busy." })
        })
      }),
    )

    it.effect("gets from a run the same result as the daemon gives", () =>
      Effect.flatMap(newSession({ mode: "safe" }), ({ id }) =>
        withClient(async ({ sessions }) => {
          const text = fakeScript([{ tool: "Bash", input: { command: "rm a" } }, { say: "Denied." }])
          const run = sessions.run(id, { text })
          let step = await run.next()
          while (!step.done) step = await run.next()
          expect(step.value).toMatchObject({ status: "completed", text: "Denied.", denials: [{ name: "Bash" }] })
          expect(step.value).toEqual(await sessions.result(id, step.value.inputId))
        }),
      ),
    )

    it.effect("pages, searches and exports a conversation", () =>
      Effect.gen(function* () {
        const { id } = yield* newSession()
        yield* turn(id, fakeScript([{ say: "Osprey number {n}" }]))
        yield* withClient(async ({ sessions }) => {
          const last = await sessions.messages(id, { order: "newest", limit: 1 })
          expect(last.items).toMatchObject([{ role: "assistant", text: "Osprey number 0" }])
          const earlier = await sessions.messages(id, { order: "newest", cursor: last.nextCursor ?? 0 })
          expect(earlier).toMatchObject({ items: [{ role: "user" }], nextCursor: null })
          const { items } = await sessions.search({ q: "osprey 0", sessionId: id })
          expect(items[0]).toMatchObject({ sessionId: id, messageId: last.items[0]?.messageId })
          expect(await (await sessions.export(id)).text()).toContain("Osprey number 0")
          await expect(sessions.export("ses_0", "jsonl")).rejects.toMatchObject({ code: "session_not_found" })
          await expect(sessions.import({ source: "/no/such.jsonl" })).rejects.toMatchObject({
            message: expect.stringContaining("/no/such.jsonl"),
          })
        })
      }),
    )

    it.effect("leaves a quiet stream when its signal fires", () =>
      withClient(async (client) => {
        const next = client.events({ label: "nobody", signal: AbortSignal.timeout(50) }).next()
        await expect(next).rejects.toMatchObject({ name: "TimeoutError" })
      }),
    )

    it.effect("reads providers, skills and the policy's judgement", () =>
      Effect.gen(function* () {
        const { id, cwd } = yield* newSession()
        mkdirSync(join(cwd, ".claude/skills/tidy"), { recursive: true })
        writeFileSync(join(cwd, ".claude/skills/tidy/SKILL.md"), "---\nname: tidy\ndescription: Tidies.\n---\nTidy up.")
        yield* withClient(async ({ providers, sessions, policy }) => {
          expect(await providers.list()).toContainEqual(expect.objectContaining({ id: "claude", available: true }))
          expect(await sessions.skills(id)).toMatchObject([{ name: "tidy", description: "Tidies." }])
          const call = { cwd, tool: "Bash", input: { command: "touch a" } }
          expect((await policy.check(call)).decision).toBe("ask")
          expect((await policy.check({ ...call, mode: "safe" })).decision).toBe("block")
          await expect(policy.check({ ...call, cwd: join(cwd, "gone") })).rejects.toMatchObject({ status: 400 })
        })
      }),
    )

    it.effect("finds files by their name first, and not those that git ignores", () =>
      Effect.gen(function* () {
        const { root, env } = yield* Sandbox
        const cwd = join(root, "repository")
        mkdirSync(join(cwd, "café"), { recursive: true })
        for (const name of ["café/a", "the Café notes.md", "café.log", "tea", ".gitignore"])
          writeFileSync(join(cwd, name), "*.log")
        const { id } = yield* newSession({ cwd })
        yield* withClient(async ({ sessions }) => {
          expect(await sessions.files(id, "")).toEqual([])
          execFileSync("git", ["init", "--quiet"], { cwd, env })
          expect(await sessions.files(id, "CAFÉ")).toEqual(["the Café notes.md", "café/a"])
        })
      }),
    )

    it.effect("keeps connections, and never gets their secrets back", () =>
      Effect.flatMap(Sandbox, ({ model }) =>
        withClient(async ({ connections }) => {
          const added = await connections.add({ name: "work", kind: "api-key", apiKey: "sk-hush", baseUrl: model.url })
          const replaced = await connections.replace("work", { kind: "gateway", token: "hush", baseUrl: model.url })
          expect(await connections.list()).toEqual([{ ...added, kind: "gateway", updatedAt: replaced.updatedAt }])
          expect(JSON.stringify([added, replaced])).not.toContain("hush")
          await connections.remove("work")
          expect(await connections.list()).toEqual([])
        }),
      ),
    )

    it.effect("signs in to a source through a browser that has no token", () =>
      Effect.flatMap(guardedServer(), (server) =>
        withClient(async ({ sources }) => {
          await sources.add({ name: "guarded", kind: "mcp-http", url: server.url })
          expect((await sources.test("guarded")).state).toBe("needs_auth")
          const consent = await fetch((await sources.startSignIn("guarded")).url, { redirect: "manual" })
          const page = await fetch(`${consent.headers.get("location")}&scope=use`)
          expect(await page.text()).toBe("Signed in to guarded. You can close this page.")
          expect(await sources.list()).toMatchObject([{ name: "guarded", state: "ready" }])
          await sources.remove("guarded")
          await expect(sources.get("guarded")).rejects.toMatchObject({ code: "source_not_found" })
        }),
      ),
    )
  },
)
