/** Signing in, finding sessions, and the pages beside them. */
import { expect, layer } from "@effect/vitest"
import { Sandbox } from "../../support/sandbox.ts"
import { button, PATIENT, Stage, violations, visit } from "./browser.ts"

layer(Stage.layer(), { excludeTestServices: true })("the console's pages", (it) => {
  it.effect("finds, renames and deletes sessions, and charts what they cost", () =>
    visit(async ({ page, client, cwd, go }) => {
      const titles = () => expect.poll(() => page.locator(".session .title").allTextContents(), PATIENT)
      const { id } = await client.sessions.create({ cwd, title: "Kestrel", labels: ["small"] })
      await client.sessions.create({ cwd, title: "Condor" })
      await client.sessions.result(id, (await client.sessions.submit(id, { text: "It hovers" })).inputId)
      await titles().toHaveLength(2)
      await button(page, "small").click()
      await titles().toEqual(["Kestrel"])
      await button(page, "small").click()
      await titles().toHaveLength(2)
      await page.keyboard.type("/hovers")
      await titles().toEqual(["Kestrel"])
      await page.keyboard.press("Enter")
      await button(page, "Edit session").click()
      await page.getByLabel("Title").fill("Falcon")
      expect(await violations(page)).toEqual([])
      await page.keyboard.press("Enter")
      await titles().toEqual(["Falcon"])

      await go("/spend")
      await button(page, /^Falcon/).click()
      expect(await page.locator(".bars > div").count()).toBe(30)
      expect(await page.locator(".bars > div").last().getAttribute("title")).toMatch(/: <\$0\.01$/)
      expect(await violations(page)).toEqual([])

      await page.getByRole("link", { name: "Open Falcon" }).click()
      await button(page, "Delete session").click()
      await button(page, "Delete").click()
      await titles().toEqual(["Condor"])
      await go(`/sessions/${id}`)
      await page.getByText("There is no such session").waitFor()
    }),
  )

  it.effect("adds, tests and removes a source and a connection, and shows a refusal in its form", () =>
    Sandbox.use(({ model }) =>
      visit(async ({ page, client, cwd, go }) => {
        await go("/sources")
        await button(page, "Add source").click()
        await page.getByLabel("Name", { exact: true }).fill("my notes")
        await page.getByRole("combobox", { name: "Kind" }).selectOption("Folder")
        await page.getByLabel("Path").fill(cwd)
        await button(page, "Add").click()
        await page.getByRole("alert").getByText("A source's name is").waitFor()
        await page.getByLabel("Name", { exact: true }).fill("notes")
        await button(page, "Add").click()
        await button(page, "Test").click()
        await page.getByText("Ready", { exact: true }).waitFor()
        expect(await violations(page)).toEqual([])
        await button(page, "Remove notes").click()
        await button(page, "Remove").click()
        await page.getByText("No sources yet").waitFor()

        await go("/connections")
        await button(page, "Add connection").click()
        await page.getByLabel("Name", { exact: true }).fill("work")
        await page.locator("[type=password]").fill("dummy-key-of-work")
        await page.getByLabel("Base URL").fill(model.url)
        await button(page, "Add").click()
        await page.getByRole("listitem").filter({ hasText: "work" }).getByText("Test").click()
        await page.getByText(/^Works/).waitFor()
        expect(model.requests.at(-1)?.headers["x-api-key"]).toBe("dummy-key-of-work")
        expect(await page.content()).not.toContain("dummy-key-of-work")
        expect(await violations(page)).toEqual([])
        await button(page, "Remove work").click()
        await button(page, "Remove").click()
        await expect.poll(() => client.connections.list(), PATIENT).toEqual([])
      }),
    ),
  )

  it.effect("says how to sign in once its token is revoked", () =>
    visit(async ({ page, client }) => {
      for (const { id } of await client.tokens.list()) await client.tokens.revoke(id)
      await page.reload()
      await page.getByText("eyrie open").waitFor()
      expect(await violations(page)).toEqual([])
    }),
  )
})
