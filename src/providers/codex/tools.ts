/** Codex's built-in tools, by the names that its hook gives them, in the words that the policy understands. */
import { Option, Schema } from "effect"
import { type Edit, parseHostToolName, type ToolAction, type ToolCall } from "../../domain/tool.ts"

const unknown: ToolAction = { kind: "unknown" }

const asCommand = Schema.decodeUnknownOption(Schema.Struct({ command: Schema.String }))
const asPath = Schema.decodeUnknownOption(Schema.Struct({ path: Schema.String }))

/** Codex trims a line before it looks for a header, by Unicode's white space, which has U+0085 and lacks U+FEFF. */
const HEADER = /^\p{White_Space}*\*\*\* (Add File|Update File|Delete File|Move to): (.*\P{White_Space})/su

/** Any line that may be a header counts as one, so a patch never changes a file that is not named here. */
const describePatch = (patch: string): ToolAction => {
  const paths: Array<string> = []
  const sections: Array<{ readonly path: string; readonly lines: Array<string> }> = []
  for (const line of patch.split("\n")) {
    const [, verb, path] = HEADER.exec(line) ?? []
    if (path !== undefined) paths.push(path)
    if (path !== undefined && verb !== "Move to") sections.push({ path, lines: [] })
    if (!line.startsWith("*** End Patch")) sections.at(-1)?.lines.push(line)
  }
  const edits = sections.map(({ path, lines }): Edit => ({ path, patch: `${lines.join("\n").trimEnd()}\n` }))
  return { kind: "write", paths, edits }
}

/** Codex applies such a command itself. Only the form whose text the shell would leave alone is taken as a patch. */
const PATCH_COMMAND = /^apply_patch <<'(\w+)'\n(\*\*\* Begin Patch\n.*\n\*\*\* End Patch)\n\1\n?$/s

const describeCommand = (command: string): ToolAction => {
  const [, end = "", patch] = PATCH_COMMAND.exec(command) ?? []
  return patch === undefined || patch.split("\n").includes(end) ? { kind: "shell", command } : describePatch(patch)
}

const OWN_STATE = /^(update_plan|tool_search|send_(message_to_user|user_message)_async|clock_*(curr_time|sleep))$/

const actionOf = (name: string, input: unknown): Option.Option<ToolAction> => {
  if (name === "Bash") return Option.map(asCommand(input), ({ command }) => describeCommand(command))
  if (name === "apply_patch") return Option.map(asCommand(input), ({ command }) => describePatch(command))
  if (name === "view_image")
    return Option.map(asPath(input), ({ path }) => ({ kind: "read", paths: [path], depth: "file" }))
  if (OWN_STATE.test(name)) return Option.some({ kind: "session", readOnly: true })
  const hosted = parseHostToolName(name)
  return Option.fromUndefinedOr(hosted && { kind: "source", source: hosted.server, tool: hosted.tool, readOnly: false })
}

export const describeTool = (name: string, input: unknown): ToolCall => ({
  name,
  input,
  action: Option.getOrElse(actionOf(name, input), () => unknown),
})

/** What selects each tool in a session's `tools`, besides its own name. */
const aliases: ReadonlyMap<string, ReadonlyArray<string>> = new Map([
  ["Bash", ["exec_command"]],
  ["apply_patch", ["Edit", "Write"]],
  ["view_image", ["Read"]],
  ["update_plan", ["TaskCreate"]],
])

export const isSelected = (name: string, tools: ReadonlyArray<string> | undefined): boolean => {
  const others = aliases.get(name)
  return tools === undefined || others === undefined || [name, ...others].some((each) => tools.includes(each))
}
