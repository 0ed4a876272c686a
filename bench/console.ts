/**
 * How quickly the console opens a long session, and how smoothly it streams. It needs Node 24, Chromium and a build.
 * On a busy machine only the CPU times mean much.
 */
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { NodeRuntime } from "@effect/platform-node"
import { Array as Arr, Console, Effect, Order } from "effect"
import type { Page } from "playwright-core"
import { DATABASE_FILE } from "../src/store/database.ts"
import { fakeScript } from "../src/testing/index.ts"
import { connect } from "../test/support/remote.ts"
import { Sandbox } from "../test/support/sandbox.ts"
import { startDaemon } from "../test/support/spawn.ts"
import { Stage, type Visit, visit } from "../test/system/console/browser.ts"

const PARAGRAPH = "The **parser** reads `src/lexer.ts` twice, so each [token](https://example.com) costs double.\n\n"
const ANSWER = `${PARAGRAPH}- Keep the tokens\n- Drop the second pass\n\n\`\`\`ts\nconst tokens = lex(source)\n\`\`\`\n\n`
const CALL = { tool: "Read", input: { file_path: "src/lexer.ts" }, output: "const token = next()\n", repeat: 20 }
const TURN = fakeScript(
  Arr.replicate([CALL, CALL, { say: ANSWER }], 10)
    .flat()
    .concat({ say: "The end" }),
)

const summary = (millis: ReadonlyArray<number>) => {
  const at = (share: number) => Arr.sort(millis, Order.Number)[Math.round(share * (millis.length - 1))]?.toFixed(0)
  return `median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, worst of ${millis.length} ${at(1)} ms`
}

/** From the start of a full page load, until the end of the conversation is drawn. */
const open = async ({ page, go }: Visit, id: string) => {
  await go(`/sessions/${id}`)
  const drawn = await page.waitForFunction(
    () => {
      const last = [...document.querySelectorAll(".answer")].at(-1)
      return last?.textContent === "The end" && last.checkVisibility({ visibilityProperty: true }) && performance.now()
    },
    null,
    { timeout: 120_000 },
  )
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

/** Plays one turn, and copies its events in the database until there are enough. None of them is a delta. */
const longSession = Effect.fnUntraced(function* (events: number) {
  const daemon = yield* startDaemon()
  const { id } = yield* (yield* connect(daemon)).begin(TURN, "run.completed")
  yield* daemon.stop("SIGTERM")
  const database = new DatabaseSync(join((yield* Sandbox).dataDir, DATABASE_FILE))
  database.exec(`
    DELETE FROM deltas;
    WITH RECURSIVE turn AS MATERIALIZED (SELECT * FROM events WHERE seq > 1),
      copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE (n + 1) * (SELECT count(*) FROM turn) < ${events})
    INSERT INTO events (session_id, seq, type, json)
    SELECT session_id, seq + n * 1000, type, json_set(json, '$.seq', seq + n * 1000) FROM copies, turn ORDER BY n, seq`)
  database.close()
  return id
})

const measure = (id: string) =>
  visit(async (stage) => {
    const { page, client } = stage
    const devtools = await page.context().newCDPSession(page)
    await devtools.send("Performance.enable", { timeDomain: "threadTicks" })
    /** The CPU time of the page's main thread since its load began. */
    const busyMillis = async () =>
      1000 *
      ((await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "ThreadTime")?.value ?? NaN)

    const openings: Array<number> = []

    while (openings.length < 5) openings.push(await open(stage, id))
    const opened = await busyMillis()

    await client.sessions.submit(id, { text: fakeScript([{ say: PARAGRAPH, repeat: 300, delayMs: 40 }]) })
    await page.locator(".working").waitFor()
    const frames = await framesUntilIdle(page)
    const perFrame = ((await busyMillis()) - opened) / frames.length
    return [
      `  opening: ${summary(openings)}; the page's CPU time ${opened.toFixed(0)} ms`,
      `  frames, as 28 KB stream in 12 s: ${summary(frames)}; the page's CPU time ${perFrame.toFixed(1)} ms each`,
    ].join("\n")
  })

const report = Effect.fnUntraced(
  function* (events: number) {
    const id = yield* longSession(events)
    yield* Console.log(`${events} events\n${yield* Effect.provideServiceEffect(measure(id), Stage, Stage.make)}`)
  },
  Effect.scoped,
  Effect.provide(Sandbox.layer({ claude: "fake" })),
)

Effect.forEach([10_000, 100_000], (events) => report(events)).pipe(NodeRuntime.runMain)
