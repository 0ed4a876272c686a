/** Works out all that a tool call would touch. This is the only step of a decision that looks at the disk. */
import type { ToolCall } from "../domain/tool.ts"
import type { Access } from "./access.ts"
import { searchOf, type Survey, targetsOf } from "./files.ts"
import { expandHome } from "./places.ts"
import { shellAccesses } from "./shell/script.ts"

const hostOf = (url: string): Access =>
  URL.canParse(url) && /^(https?|wss?):$/.test(new URL(url).protocol)
    ? { kind: "network", host: new URL(url).hostname.replace(/\.$/, "") }
    : { kind: "unclear", about: "read", why: "its address is not a web address" }

const accessesOf = (survey: Survey, cwd: string, { name, action }: ToolCall): ReadonlyArray<Access> => {
  const targets = (paths: ReadonlyArray<string>) =>
    paths.flatMap((path) => targetsOf(survey, cwd, expandHome(path, survey.home)))
  const tool = (harmless: boolean, objection: string): Access => ({
    kind: "tool",
    objection: harmless ? undefined : `${name} ${objection}`,
  })
  switch (action.kind) {
    case "read": {
      const { depth, globs = [] } = action
      return targets(action.paths).flatMap((target) =>
        depth === "contents"
          ? searchOf(survey, target, { skips: "ignored", globs })
          : { kind: "read", depth, ...target },
      )
    }
    case "write":
      return action.paths.length === 0
        ? [{ kind: "unclear", about: "write", why: "it does not say which files it changes" }]
        : targets(action.paths).map((target) => ({ kind: "write", ...target }))
    case "shell":
      return shellAccesses(survey, cwd, action.command)
    case "network":
      return [action.url === undefined ? { kind: "network", host: undefined } : hostOf(action.url)]
    case "source": {
      const { files } = action
      const reads = (files ? targetsOf(survey, files.folder, files.path) : []).flatMap(
        (target): ReadonlyArray<Access> =>
          files?.depth === "contents"
            ? searchOf(survey, target, { skips: "nothing", globs: [] })
            : [{ kind: "read", depth: files?.depth ?? "file", ...target }],
      )
      return [tool(action.readOnly, `may change something in ${action.source}`), ...reads]
    }
    case "session":
      return [
        tool(action.readOnly, "changes more than the conversation"),
        ...targets(action.reads ?? []).map((target): Access => ({ kind: "read", depth: "file", ...target })),
      ]
    case "question":
    case "plan":
      return []
    case "unknown":
      return [tool(false, "is not a tool, or not an input, that Eyrie knows")]
  }
}

export const surveyCall = (survey: Survey, cwd: string, call: ToolCall): ReadonlyArray<Access> => {
  const accesses = accessesOf(survey, cwd, call)
  return survey.allowance.left >= 0
    ? accesses
    : [...accesses, { kind: "unclear", about: "read", why: "it covers more files than can be checked" }]
}
