/** The patch format of OpenAI's models, which Codex and OpenCode both apply, in the words that the policy understands. */
import type { Edit, ToolAction } from "../domain/tool.ts"

/** Codex trims a line before it looks for a header, by Unicode's white space, which has U+0085 and lacks U+FEFF. */
const HEADER = /^\p{White_Space}*\*\*\* (Add File|Update File|Delete File|Move to): (.*\P{White_Space})/su

/** To Codex, `~` is a folder like any other. */
export const literalPath = (path: string): string => path.replace(/^~/, "./~")

/** Any line that may be a header counts as one, so a patch never changes a file that is not named here. */
export const describePatch = (patch: string): ToolAction => {
  const paths: Array<string> = []
  const sections: Array<{ readonly path: string; readonly lines: Array<string> }> = []
  for (const line of patch.split("\n")) {
    const [, verb, path] = HEADER.exec(line) ?? []
    if (path !== undefined) paths.push(path)
    if (path !== undefined && verb !== "Move to") sections.push({ path, lines: [] })
    if (!line.startsWith("*** End Patch")) sections.at(-1)?.lines.push(line)
  }
  const edits = sections.map(({ path, lines }): Edit => ({ path, patch: `${lines.join("\n").trimEnd()}\n` }))
  return { kind: "write", paths: paths.map(literalPath), edits }
}
