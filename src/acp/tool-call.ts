/** A tool call as an editor shows it. The kind is a guess from the input's fields: it picks an icon, and decides nothing. */
import { resolve } from "node:path"
import type { ToolCall, ToolCallContent, ToolKind } from "@agentclientprotocol/sdk"
import { Predicate } from "effect"
import { subjectOf } from "../domain/subject.ts"
import { shorten } from "../domain/text.ts"
import { parseHostToolName } from "../domain/tool.ts"

interface Call {
  readonly toolCallId: string
  readonly name: string
  readonly input: unknown
}

export const markdown = (text: string): ToolCallContent => ({ type: "content", content: { type: "text", text } })

/** In a fence that is longer than any in the text, so that none of it is read as Markdown. */
export const verbatim = (text: string, language = ""): ToolCallContent => {
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2) + 1)
  return markdown(`${fence}${language}\n${text.trimEnd()}\n${fence}`)
}

export const toolCallOf = ({ toolCallId, name, input }: Call, cwd: string): ToolCall => {
  const fields = Predicate.isObject(input) && !parseHostToolName(name) ? input : {}
  const field = (...names: ReadonlyArray<string>) => names.map((each) => fields[each]).find(Predicate.isString)
  const given = field("file_path", "notebook_path", "path")
  const path = given && resolve(cwd, given)
  const newText = field("new_string", "newText", "content")
  const guesses: ReadonlyArray<readonly [ToolKind, unknown]> = [
    ["execute", field("command")],
    ["search", field("pattern")],
    ["fetch", field("url")],
    ["edit", path && (newText !== undefined || /edit|write|patch/i.test(name))],
    ["read", path],
  ]
  const oldText = field("old_string", "oldText") ?? null
  return {
    toolCallId,
    title: `${name} ${shorten(subjectOf(input, cwd), 100)}`.trimEnd(),
    kind: guesses.find(([, holds]) => holds)?.[0] ?? "other",
    rawInput: input,
    ...(path && { locations: [{ path }] }),
    ...(path && newText !== undefined && { content: [{ type: "diff", path, oldText, newText }] }),
  }
}
