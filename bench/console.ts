/** How quickly the console opens a long session, and how smoothly it streams. It needs Node 24, Chromium and a build. */
import { NodeRuntime } from "@effect/platform-node"
import { Array as Arr, Console, Effect, Order } from "effect"
import type { Page } from "playwright-core"
import { fakeScript } from "../src/testing/index.ts"
import { Stage, type Visit, visit } from "../test/system/console/browser.ts"

const PARAGRAPH = "The **parser** reads `src/lexer.ts` twice, so each [token](https://example.com) costs double.\n\n"
const ANSWER = `${PARAGRAPH}- Keep the tokens\n- Drop the second pass\n\n\`\`\`ts\nconst tokens = lex(source)\n\`\`\`\n\n`
const CALL = { tool: "Read", input: { file_path: "src/lexer.ts" }, output: "const token = next()\n", repeat: 20 }
const TURN = fakeScript(Arr.replicate([CALL, CALL, { say: ANSWER }], 20).flat())

const summary = (millis: ReadonlyArray<number>) => {
  const at = (share: number) => Arr.sort(millis, Order.Number)[Math.round(share * (millis.length - 1))]?.toFixed(0)
  return `median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, worst of ${millis.length} ${at(1)} ms`
}

/** From the start of a full page load, until the end of the conversation is drawn. */
const open = async ({ page, go }: Visit, id: string) => {
  await go(`/sessions/${id}`)
  const drawn = await page.waitForFunction(() => {
    const last = [...document.querySelectorAll(".answer")].at(-1)
    return last?.textContent === "The end" && last.checkVisibility({ visibilityProperty: true }) && performance.now()
  })
  return Number(await drawn.jsonValue())
}

const framesUntilIdle = (page: Page) =>
  page.evaluate(async () => {
    const gaps: Array<number> = []
    for (let last = await new Promise(requestAnimationFrame); document.querySelector(".working");) {
      const now = await new Promise(requestAnimationFrame)
      gaps.push(now - last)
      last = now
    }
    return gaps
  })

const measure = (events: number) =>
  visit(async (stage) => {
    const { page, client, cwd } = stage
    await page.goto("about:blank")
    const { id } = await client.sessions.create({ cwd, title: "Long" })
    const play = async (text: string) =>
      client.sessions.result(id, (await client.sessions.submit(id, { text })).inputId)
    while ((await client.sessions.get(id)).lastSeq < events) await play(TURN)
    await play(fakeScript([{ say: "The end" }]))

    const openings: Array<number> = []
    while (openings.length < 7) openings.push(await open(stage, id))

    await client.sessions.submit(id, { text: fakeScript([{ say: ANSWER, repeat: 400, delayMs: 20 }]) })
    await page.locator(".working").waitFor()
    const frames = await framesUntilIdle(page)
    return `${events} events\n  opening: ${summary(openings)}\n  frames, as a 70 KB answer streams: ${summary(frames)}`
  })

Effect.forEach([10_000, 100_000], (events) => Effect.flatMap(measure(events), Console.log)).pipe(
  Effect.provide(Stage.layer({ claude: "fake" })),
  NodeRuntime.runMain,
)
