/** Codex's built-in tools, by the names that its hook gives them, in the words that the policy understands. */
import { Schema } from "effect"
import type { Edit, ToolAction, ToolCall } from "../../domain/tool.ts"
import { type Describe, describeBy, tool } from "../describe.ts"

/** Codex trims a line before it looks for a header, by Unicode's white space, which has U+0085 and lacks U+FEFF. */
const HEADER = /^\p{White_Space}*\*\*\* (Add File|Update File|Delete File|Move to): (.*\P{White_Space})/su

/** To Codex, `~` is a folder like any other. */
const literal = (path: string): string => path.replace(/^~/, "./~")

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
  return { kind: "write", paths: paths.map(literal), edits }
}

/** Codex applies such a command itself. Only the form whose text the shell would leave alone is taken as a patch. */
const PATCH_COMMAND = /^apply_patch <<'(\w+)'\n(\*\*\* Begin Patch\n.*\n\*\*\* End Patch)\n\1\n?$/s

const describeCommand = (command: string): ToolAction => {
  const [, end = "", patch] = PATCH_COMMAND.exec(command) ?? []
  return patch === undefined || patch.split("\n").includes(end) ? { kind: "shell", command } : describePatch(patch)
}

const Command = Schema.Struct({ command: Schema.String })
const harmless: Describe = () => ({ kind: "session", readOnly: true })

export const describeTool: (name: string, input: unknown) => ToolCall = describeBy({
  Bash: tool(Command, ({ command }) => describeCommand(command)),
  apply_patch: tool(Command, ({ command }) => describePatch(command)),
  view_image: tool(Schema.Struct({ path: Schema.String }), ({ path }) => ({
    kind: "read",
    paths: [literal(path)],
    depth: "file",
  })),
  update_plan: harmless,
  tool_search: harmless,
  list_mcp_resources: harmless,
  list_mcp_resource_templates: harmless,
  send_message_to_user_async: harmless,
  send_user_message_async: harmless,
  // The hook joins a namespace and a name with nothing between.
  clockcurr_time: harmless,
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
