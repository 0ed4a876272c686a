/** Importing what the real CLI saved. */
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { Sessions } from "../../src/sessions/sessions.ts"
import { Transcripts } from "../../src/sessions/transcripts/transcripts.ts"
import { script } from "../../src/testing/index.ts"
import { endings } from "../support/events.ts"
import { logOf, newSession, testEyrie, turn } from "../support/eyrie.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { Sandbox } from "../support/sandbox.ts"
import { received } from "./received.ts"
import { transcriptOf } from "./saved.ts"

const linesOf = (id: string) =>
  Transcripts.use((transcripts) => transcripts.messages(id)).pipe(
    Effect.map(({ items }) => items.map(({ role, text }) => `${role}: ${text}`)),
  )

const importFile = Effect.fnUntraced(function* (text: string) {
  const { root, cwd } = yield* Sandbox
  const source = join(root, "saved copy.jsonl")
  writeFileSync(source, text)
  return yield* (yield* Transcripts).import({ source, cwd })
})

layer(testEyrie(), { excludeTestServices: true })("import", (it) => {
  it.effect("shows the conversation as it was had, and goes on with it natively", () =>
    Effect.gen(function* () {
      const transcripts = yield* Transcripts
      const { id, cwd } = yield* newSession({ mode: "allow-all" })
      const tools = ["one", "two"].map((word) => ({ tool: "Bash", input: { command: `echo ${word}` } }))
      yield* turn(id, "MARK_a")
      yield* turn(id, script([{ thinking: "Hm.", text: "Looking.", tools }, { text: "Seen." }]))
      yield* turn(id, { command: "compact" })
      yield* turn(id, "MARK_b")
      const { sessionId, path, text } = yield* transcriptOf(id, "ok: MARK_b")
      const original = yield* linesOf(id)
      expect(original).toHaveLength(11)

      const imported = yield* transcripts.import({ source: sessionId.toUpperCase() })
      expect(imported).toMatchObject({ cwd, title: "MARK_a", mode: "ask", usage: { costUsd: 0 } })
      expect(yield* linesOf(imported.id)).toEqual(original)
      expect(endings(yield* turn(imported.id, "Go on"))).toEqual(["completed"])
      expect((yield* received(imported.id)).at(-1)!.typed.slice(-2)).toEqual(["MARK_b", "Go on"])
      expect(brokenGuarantees(yield* logOf(imported.id))).toEqual([])
      yield* Sessions.use((sessions) => sessions.remove(imported.id))
      expect(readFileSync(path, "utf8")).toContain(text)
      expect(readFileSync(path, "utf8")).not.toContain("Go on")

      const fromWindows = yield* importFile(`\uFEFF${text.replaceAll("\n", "\r\n\r\n").trimEnd()}`)
      expect(yield* linesOf(fromWindows.id)).toEqual(original)
    }),
  )

  it.effect("follows the last branch, hides the CLI's own text, and bridges a damaged line", () =>
    Effect.gen(function* () {
      const row = (uuid: string, parentUuid: string | null, type: string, content: unknown, more = {}) =>
        JSON.stringify({ uuid, parentUuid, type, message: { id: uuid, content }, ...more })
      const call = { type: "tool_use", id: "call", name: "Read", input: {} }
      const steer = { type: "queued_command", prompt: "Also this" }
      const { id, title } = yield* importFile(
        [
          row("1", null, "user", "<ide_opened_file>a.ts</ide_opened_file>\nWhat is a <system-reminder>?"),
          row("2", "1", "assistant", [{ type: "text", text: "A tag." }]),
          row("3", "2", "user", "Taken back"),
          row("4", "2", "user", "A skill's body", { isMeta: true }),
          '{"uuid":"5","parentUuid":"4","ty',
          row("6", "5", "assistant", [call]),
          row("7", "6", "user", "[Request interrupted by user for tool use]"),
          JSON.stringify({ uuid: "8", parentUuid: "7", type: "attachment", attachment: steer }),
          row("9", "8", "assistant", [{ type: "text", text: "Done." }]),
          row("10", "9", "user", "A sub-agent's prompt", { isSidechain: true }),
          JSON.stringify({ type: "custom-title", customTitle: "Tags" }),
        ].join("\n"),
      )
      expect([title, ...(yield* linesOf(id))]).toEqual([
        "Tags",
        "user: What is a <system-reminder>?",
        "assistant: A tag.",
        "tool: ",
        "user: Also this",
        "assistant: Done.",
      ])
      const log = yield* logOf(id)
      expect(log).toContainEqual(expect.objectContaining({ code: "transcript_damaged" }))
      expect(brokenGuarantees(log)).toEqual([])
      expect((yield* transcriptOf(id)).text).not.toContain("tool_use")
    }),
  )

  it.effect("says what is wrong with a source", () =>
    Effect.gen(function* () {
      const transcripts = yield* Transcripts
      const attempts = [
        transcripts.import({ source: crypto.randomUUID() }),
        transcripts.import({ source: (yield* Sandbox).cwd }),
        importFile("# Notes\n"),
      ]
      const codes = yield* Effect.forEach(attempts, (attempt) => Effect.map(Effect.flip(attempt), ({ code }) => code))
      expect(codes).toEqual(["transcript_not_found", "transcript_unreadable", "not_a_transcript"])
    }),
  )
})
