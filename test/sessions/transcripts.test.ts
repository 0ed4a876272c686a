import { expect, layer } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { SqlClient } from "effect/sql"
import type { ExportFormat, MessageQuery } from "../../src/domain/transcript.ts"
import { Sessions } from "../../src/sessions/sessions.ts"
import { Transcripts } from "../../src/sessions/transcripts/transcripts.ts"
import { dialectOf } from "../../src/store/dialect.ts"
import { testEyrie } from "../support/eyrie.ts"
import { answered, asked, exchanges, stored } from "./conversation.ts"

const pagesOf = Effect.fnUntraced(function* (id: string, query: MessageQuery) {
  const pages: Array<Array<string>> = []
  for (let cursor: number | null | undefined; cursor !== null;) {
    const { items, nextCursor } = yield* (yield* Transcripts).messages(id, { ...query, cursor })
    pages.push(items.map(({ text }) => text))
    cursor = nextCursor
  }
  return pages
})

const exported = (id: string, format: ExportFormat) =>
  Transcripts.use((transcripts) => Effect.flatMap(transcripts.export(id, format), Stream.mkString))

layer(testEyrie({ claude: "fake" }), { excludeTestServices: true })("transcripts", (it) => {
  it.effect("page from either end, and large messages make short pages", () =>
    Effect.gen(function* () {
      const { id } = yield* stored(exchanges(2))
      expect(yield* pagesOf(id, { limit: 3 })).toEqual([["question 0.", "answer 0.", "question 1."], ["answer 1."]])
      expect(yield* pagesOf(id, { limit: 2, order: "newest" })).toEqual([
        ["answer 1.", "question 1."],
        ["answer 0.", "question 0."],
      ])
      const large = yield* stored([3e6, 1e6, 1e6, 1e6].map((length) => answered("x".repeat(length))))
      expect((yield* pagesOf(large.id, {})).map((page) => page.length)).toEqual([1, 2, 1])
    }),
  )

  it.effect("hold what was delivered and kept, in the order in which it happened", () =>
    Effect.gen(function* () {
      const [accepted, delivered] = asked("Later\n## Assistant")
      const { id } = yield* stored([
        accepted!,
        asked("Still queued")[0]!,
        answered("Taken back", { ending: "abandoned" }),
        { type: "tool.started", toolCallId: "a", name: "Bash", input: { command: "ls" } },
        { type: "tool.started", toolCallId: "b", name: "Agent", input: {} },
        { type: "tool.completed", toolCallId: "a", status: "ok", output: "```" },
        answered("Half", { parentToolCallId: "b", ending: "interrupted" }),
        delivered!,
      ])
      const lines = (yield* exported(id, "jsonl")).trimEnd().split("\n")
      expect(lines.map((line) => JSON.parse(line))).toMatchObject([
        { role: "tool", messageId: "a", name: "Bash", input: { command: "ls" }, status: "ok", text: "```" },
        { role: "tool", status: "running" },
        { role: "assistant", text: "Half", parentToolCallId: "b", ending: "interrupted" },
        { role: "user", seq: 9 },
      ])
      expect((yield* exported(id, "markdown")).split("\n\n").toSpliced(1, 1)).toEqual([
        "# Test",
        "### Tool: Bash (ok)",
        '```json\n{\n  "command": "ls"\n}\n```',
        "````\n```\n````",
        "### Tool: Agent (running)",
        "```json\n{}\n```",
        "## Assistant (sub-agent) (interrupted)",
        "> Half",
        "## User",
        "> Later\n> ## Assistant\n",
      ])
    }),
  )

  it.effect("are searched by words, which are never syntax", () =>
    Effect.gen(function* () {
      const [sessions, transcripts] = [yield* Sessions, yield* Transcripts]
      const text = 'Café NOT open: see src/login_form.ts, "数据库连接失败"'
      const { id } = yield* stored([...asked(text), answered("Unspoken", { channel: "reasoning" })])
      const found = ["cafe", "OPEN caf", "NOT", "src/login_form.ts", 'see "open', "连接", "open* (", "open\0", "open:"]
      const missed = [
        "cafe OR zebra",
        "接连",
        "unspoken",
        "text:open",
        "NEAR(cafe open)",
        '"',
        "*",
        " ",
        "ca ".repeat(9e3),
      ]
      for (const q of [...found, ...missed]) {
        const expected = found.includes(q) ? [id] : []
        expect(
          (yield* sessions.list({ q })).items.map((session) => session.id),
          q,
        ).toEqual(expected)
        expect(
          (yield* transcripts.search({ q, sessionId: id })).items.map((hit) => hit.sessionId),
          q,
        ).toEqual(expected)
      }
    }),
  )

  it.effect("give hits newest first with whole characters, and none once the session is removed", () =>
    Effect.gen(function* () {
      const transcripts = yield* Transcripts
      const padding = "😀".repeat(200)
      const { id } = yield* stored([...asked("A walrus"), answered(`${padding} Walrus  ${padding}`)], {
        labels: ["zoo"],
      })
      const first = yield* transcripts.search({ q: "walrus", label: "zoo", limit: 1 })
      expect(first.items).toMatchObject([
        { role: "assistant", title: "Test", snippet: `…${"😀".repeat(29)} Walrus ${"😀".repeat(66)}…` },
      ])
      expect(yield* transcripts.search({ q: "walrus", cursor: first.nextCursor! })).toMatchObject({
        items: [{ role: "user", snippet: "A walrus" }],
        nextCursor: null,
      })
      expect((yield* transcripts.search({ q: "walrus", folder: "/elsewhere" })).items).toEqual([])

      yield* Sessions.use((sessions) => sessions.remove(id))
      const sql = yield* SqlClient.SqlClient
      expect(yield* sql`SELECT rowid FROM message_words WHERE ${dialectOf(sql).hasWords("walrus")}`).toEqual([])
      expect(yield* Effect.flip(transcripts.messages(id))).toMatchObject({ code: "session_not_found" })
    }),
  )
})
