import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { describeRequest } from "../../src/approvals/request.ts"
import { describeTool } from "../../src/providers/claude/tools.ts"
import { testPolicy, workspace } from "../policy/support.ts"

const request = Effect.fnUntraced(function* (tool: string, input: unknown) {
  const { cwd, judge } = yield* workspace({ "a.txt": "x\ny\nx\n", "dos.txt": "x\r\n", "folder/a": "" })
  return yield* describeRequest(cwd, describeTool(tool, input), yield* judge(tool, input))
})

layer(testPolicy())("an approval's request", (it) => {
  it.effect("shows a command with what could hide part of it made visible", () =>
    Effect.gen(function* () {
      const input = { command: "rm x #\r\x1b[2Kls \u202e" }
      expect(yield* request("Bash", input)).toEqual({
        kind: "tool",
        name: "Bash",
        input,
        summary: String.raw`Run rm x # \u{1b}[2Kls \u{202e}`,
        preview: String.raw`rm x #\u{d}\u{1b}[2Kls \u{202e}`,
        previewFormat: "shell",
        reason: "Needs approval: rm is not known to only read.",
        rules: ["Bash(rm x)"],
      })
    }),
  )

  it.effect.each([
    ["Write", { file_path: "new", content: "a\n" }, "--- new\n+++ new\n@@ -0,0 +1 @@\n+a\n"],
    ["Write", { file_path: "dos.txt", content: "y\r\n" }, "--- dos.txt\n+++ dos.txt\n@@ -1 +1 @@\n-x\r\n+y\r\n"],
    [
      "Edit",
      { file_path: "a.txt", old_string: "x", new_string: "$&", replace_all: true },
      "--- a.txt\n+++ a.txt\n@@ -1,3 +1,3 @@\n-x\n+$&\n y\n-x\n+$&\n",
    ],
    ["Write", { file_path: "folder", content: "" }, "folder exists, but what it holds now cannot be shown.\n"],
  ] as const)("shows %s %j as a diff against the file", ([tool, input, diff]) =>
    Effect.map(request(tool, input), ({ preview }) => expect(preview).toBe(diff)),
  )

  it.effect("says so when it cuts a preview short", () =>
    Effect.gen(function* () {
      const { preview = "", summary } = yield* request("Bash", { command: `rm '${"😀".repeat(40_000)}'` })
      expect(preview.slice(65_534)).toBe("😀\n… 14469 more characters are not shown. The input has them all.")
      expect(summary).toMatch(/^Run rm '😀+…$/u)
    }),
  )
})
