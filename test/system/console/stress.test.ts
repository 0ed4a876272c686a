/** The console under hostile output, a restart and a long conversation. */
import { expect, layer } from "@effect/vitest"
import { Deferred, Effect, Fiber } from "effect"
import { fakeScript, script } from "../../../src/testing/index.ts"
import { said } from "../../support/events.ts"
import { Sandbox } from "../../support/sandbox.ts"
import { startEyrie } from "../../support/spawn.ts"
import { button, PATIENT, Stage, visit } from "./browser.ts"

layer(Stage.layer(), { excludeTestServices: true })("the console, with the real CLI", (it) => {
  it.effect("keeps what a model or a tool wrote as text", () =>
    Sandbox.use(({ model }) =>
      visit(async ({ page, go, start }) => {
        const outside = `${model.url}/pixel`
        const html = `<img src="${outside}" onerror="document.title='owned'"><script>document.title='owned'</script>`
        const text = [
          html,
          `![beacon](${outside}) [run](javascript:alert(1)) [near](/v1/tokens) [data](data:text/html,x) [web](${outside})`,
          `<iframe src="${outside}"></iframe><style>*{display:none}</style>`,
          `\`\`\`"><b>\n${html}\n\`\`\``,
          `${">".repeat(3000)} deep`,
          `\`\`\`\n\`\`\`\n${"*a [".repeat(20_000)}`,
          "The end",
        ].join("\n\n")
        const steps = [{ tool: "Bash", input: { command: `cat <<'END'\n${html}\nEND` } }, { text }]
        await go(`/sessions/${await start(script(steps), { title: html, labels: [html], mode: "allow-all" })}`)
        await page.locator(".answer").getByText("The end").waitFor()
        const links = await page
          .locator(".answer a")
          .evaluateAll((all) => all.map((link) => [link.textContent, link.getAttribute("href")]))
        expect(links).toEqual([
          ["[image: beacon]", outside],
          ["web", outside],
        ])
        expect(await page.locator(".answer").textContent()).toContain(html)
        await page.locator(".viewport").press("Home")
        await button(page, /^Bash/).click()
        expect(await page.locator(".inside pre").last().textContent()).toBe(html)
        expect(await page.locator("main :is(img, script, iframe, style)").count()).toBe(0)
        expect([await page.title(), await page.locator("h1").textContent()]).toEqual(["Eyrie", html])
      }),
    ),
  )

  it.effect("shows each word once when the daemon is killed in mid-stream", () =>
    Effect.gen(function* () {
      const { daemon } = yield* Stage
      const streaming = yield* Deferred.make<void>()
      const missed = yield* Deferred.make<void>()
      const words = Array.from({ length: 2000 }, (_, index) => `w${index}`).join(" ")
      const watching = yield* Effect.forkChild(
        visit(async ({ page, client, go, start }) => {
          const id = await start(script([{ text: words, chunks: 2000, delayMs: 30 }]))
          await go(`/sessions/${id}`)
          await page.locator(".answer", { hasText: "w20 " }).waitFor()
          Deferred.doneUnsafe(streaming, Effect.void)
          await page.getByText("Reconnecting").waitFor()
          const before = await page.locator(".answer").innerText()
          Deferred.doneUnsafe(missed, Effect.void)

          await page.getByText(/^Done · /).waitFor()
          await page.getByText("Reconnecting").waitFor({ state: "detached" })
          const shown = await page.locator(".answer").allInnerTexts()
          expect(shown).toEqual(said((await client.sessions.history(id)).items).map((text) => text.trim()))
          expect([words.startsWith(before), shown[0]?.startsWith(before), shown.length]).toEqual([true, true, 2])
          expect(await page.locator(".prompt").count()).toBe(1)
        }),
      )
      yield* Effect.raceFirst(Deferred.await(streaming), Fiber.join(watching))
      yield* daemon.stop("SIGKILL")
      yield* Effect.raceFirst(Deferred.await(missed), Fiber.join(watching))
      yield* startEyrie(["serve", "--port", new URL(daemon.url).port], { env: { EYRIE_TOKEN: daemon.token } })
      yield* Fiber.join(watching)
    }),
  )
})

layer(Stage.layer({ claude: "fake" }), { excludeTestServices: true })("the console, with the fake CLI", (it) => {
  it.effect("lets go of its streams in a hidden tab, and catches up when it is shown", () =>
    visit(async ({ page, client, go, start }) => {
      const hide = (hidden: boolean) =>
        page.evaluate((value) => {
          Object.defineProperty(document, "hidden", { value, configurable: true })
          document.dispatchEvent(new Event("visibilitychange"))
        }, hidden)
      const id = await start(fakeScript([{ say: "One" }]))
      await go(`/sessions/${id}`)
      await page.getByText(/^Done · /).waitFor()
      const closed = ["/v1/events", `${id}/events`].map((path) =>
        page.waitForEvent("requestfailed", (request) => request.url().includes(path)),
      )
      await Promise.all([...closed, hide(true)])
      await client.sessions.result(
        id,
        (await client.sessions.submit(id, { text: fakeScript([{ say: "Two" }]) })).inputId,
      )
      await hide(false)
      await expect.poll(() => page.locator(".answer").allTextContents(), PATIENT).toEqual(["One", "Two"])
    }),
  )

  it.effect("draws only what is in view, and follows the end until the reader scrolls away", () =>
    visit(async ({ page, client, go, start }) => {
      const many = Array.from({ length: 1000 }, (_, index) => ({
        say: `Message ${index}.${"\n\nMore".repeat(index % 4)}`,
      }))
      const id = await start(fakeScript(many))
      const say = async (text: string) => client.sessions.submit(id, { text: fakeScript([{ say: text }]) })
      const viewport = page.locator(".viewport")
      const toTheEnd = () =>
        viewport.evaluate((view) => Math.round(view.scrollHeight - view.scrollTop - view.clientHeight))
      await go(`/sessions/${id}`)
      await say("Newer")
      await page.getByText("Newer", { exact: true }).waitFor()
      await expect.poll(toTheEnd, PATIENT).toBe(0)
      expect(await page.locator(".answer").count()).toBeLessThan(60)

      await viewport.hover()
      await page.mouse.wheel(0, -3000)
      await button(page, "Jump to the end").waitFor()
      await client.sessions.result(id, (await say("Newest")).inputId)
      expect(await toTheEnd()).toBeGreaterThan(2000)
      await button(page, "Jump to the end").click()
      await page.getByText("Newest", { exact: true }).waitFor()
      await expect.poll(toTheEnd, PATIENT).toBe(0)
    }),
  )
})
