/** Puts a tool call before a person: what is asked, why, and what would happen. */
import { normalize, resolve } from "node:path"
import { Effect, FileSystem, TextDiff } from "effect"
import type { ApprovalRequest } from "../domain/approval.ts"
import type { Judgement } from "../domain/policy.ts"
import { head, shorten } from "../domain/text.ts"
import type { Edit, ToolCall } from "../domain/tool.ts"
import { shortPath } from "../policy/places.ts"

const SUMMARY_LENGTH = 200
const PREVIEW_LENGTH = 64 * 1024
const MAX_DIFFED_BYTES = 4 * 1024 * 1024
/** Past this many changed lines in one place a diff is still right, but not the shortest. It keeps the time linear. */
const MAX_EDITS = 200

type Shown = Pick<ApprovalRequest, "kind" | "summary" | "preview" | "previewFormat" | "questions">

/** Control characters could redraw a terminal, and direction marks reorder a line, to hide what is being approved. */
const visible = (text: string): string =>
  text.replace(/(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu, (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`)

const bounded = (text: string): string =>
  text.length <= PREVIEW_LENGTH
    ? text
    : `${head(text, PREVIEW_LENGTH)}\n… ${text.length - PREVIEW_LENGTH} more characters are not shown. The input has them all.`

/** Empty for a new file. Undefined for what cannot be shown, such as a pipe or a very large file. */
const currentText = (file: string) =>
  FileSystem.FileSystem.use((fs) =>
    Effect.flatMap(fs.stat(file), ({ type, size }) =>
      type === "File" && Number(size) <= MAX_DIFFED_BYTES ? fs.readFileString(file) : Effect.undefined,
    ),
  ).pipe(Effect.catch(({ reason }) => Effect.succeed(reason._tag === "NotFound" ? "" : undefined)))

const beforeAndAfter = (edit: Exclude<Edit, { readonly patch: string }>, text = ""): readonly [string, string] => {
  if ("content" in edit) return [text, edit.content]
  const { oldText, newText, everywhere } = edit
  if (oldText === "" || !text.includes(oldText)) return [oldText, newText]
  return [text, everywhere ? text.replaceAll(oldText, () => newText) : text.replace(oldText, () => newText)]
}

const diffOf = Effect.fnUntraced(function* (cwd: string, edit: Edit) {
  if ("patch" in edit) return edit.patch
  const file = resolve(cwd, edit.path)
  const name = shortPath({ cwd }, file)
  const text = yield* currentText(file)
  const changes = TextDiff.lines(...beforeAndAfter(edit, text), { maxEdits: MAX_EDITS })
  const caveat = text === undefined ? `${name} exists, but what it holds now cannot be shown.\n` : ""
  return caveat + TextDiff.unified(changes, { fromFile: name, toFile: name })
})

const show = Effect.fnUntraced(function* (
  cwd: string,
  { name, action, input }: ToolCall,
): Effect.fn.Return<Shown, never, FileSystem.FileSystem> {
  const asInput = (summary: string): Shown => ({
    kind: "tool",
    summary,
    preview: JSON.stringify(input ?? {}, null, 2),
    previewFormat: "json",
  })
  const files = "paths" in action ? action.paths.map((path) => shortPath({ cwd }, normalize(path))).join(", ") : ""
  switch (action.kind) {
    case "question":
      return { kind: "question", summary: action.questions[0]?.question ?? name, questions: action.questions }
    case "plan":
      return { kind: "plan", summary: "Carry out this plan", preview: action.markdown, previewFormat: "markdown" }
    case "shell":
      return { kind: "tool", summary: `Run ${action.command}`, preview: action.command, previewFormat: "shell" }
    case "write": {
      if (action.edits.length === 0) return asInput(`Edit ${files}`)
      const diffs = yield* Effect.forEach(action.edits, (edit) => diffOf(cwd, edit))
      return { kind: "tool", summary: `Edit ${files}`, preview: diffs.join(""), previewFormat: "diff" }
    }
    case "read":
      return asInput(`${{ file: "Read", names: "List", contents: "Search" }[action.depth]} ${files}`)
    case "network":
      return asInput(action.url === undefined ? "Search the web" : `Fetch ${action.url}`)
    case "source":
      return asInput(`Use ${action.tool} of ${action.source}`)
    default:
      return asInput(`Use ${name}`)
  }
})

export const describeRequest = (
  cwd: string,
  call: ToolCall,
  { reason, rules, input = call.input }: Judgement,
): Effect.Effect<ApprovalRequest, never, FileSystem.FileSystem> =>
  Effect.map(show(call.cwd ?? cwd, call), ({ summary, preview, ...shown }) => ({
    ...shown,
    summary: shorten(visible(summary.replace(/\s+/g, " ")), SUMMARY_LENGTH),
    ...(preview === undefined ? {} : { preview: bounded(visible(preview)) }),
    reason: visible(reason),
    name: call.name,
    input,
    rules,
  }))
