/** Allow and deny rules in Claude Code's syntax. They match by what a call does, so they suit any agent's tools. */
import { join } from "node:path"
import { Glob, Result } from "effect"
import { InvalidRequest } from "../domain/errors.ts"
import type { ToolCall } from "../domain/tool.ts"
import type { Access, Target } from "./access.ts"
import { exists, isInside, realPath } from "./disk.ts"
import type { Places } from "./places.ts"
import { type CommandPattern, matchesExactly, matchesPieces, mayMatch, parseCommandPattern } from "./shell/patterns.ts"

type Rule = { readonly text: string } & (
  | { readonly kind: "run"; readonly command: string | undefined; readonly pattern: CommandPattern | undefined }
  | { readonly kind: "read" | "write"; readonly path: string | undefined }
  | { readonly kind: "network"; readonly domain: string | undefined }
  | { readonly kind: "search" }
  | { readonly kind: "tool"; readonly name: string; readonly subject: string | undefined }
)

/** A rule for one session: a path in it has become a test of absolute paths. */
export type BoundRule = Rule & {
  readonly coversPath: (path: string) => boolean
  /** The folders that its paths start with. */
  readonly roots: ReadonlyArray<string>
}

/** Where a rule can be read two ways, one that allows is read narrowly and one that denies widely. */
type Side = "allow" | "deny"

const KINDS: ReadonlyMap<string, Rule["kind"]> = new Map([
  ["bash", "run"],
  ["read", "read"],
  ["edit", "write"],
  ["write", "write"],
  ["webfetch", "network"],
  ["websearch", "search"],
])

export const parseRule = (text: string): Result.Result<Rule, InvalidRequest> => {
  const invalid = (advice: string) =>
    Result.fail(new InvalidRequest({ code: "invalid_rule", message: `The rule "${text}" is not valid. ${advice}` }))
  const [, name, given] = /^([\w*.-]+)(?:\s*\((.+)\))?$/s.exec(text.trim()) ?? []
  if (name === undefined || given?.trim() === "") {
    return invalid("Write Tool or Tool(pattern), such as Bash(npm test:*) or Edit(src/**).")
  }
  if (/^[^(]*\)[\s,]+[\w*.-]+\s*\(/.test(given ?? "")) return invalid("It is several rules. Give each by itself.")
  const inside = given?.trim() === "*" ? undefined : given?.trim()
  const kind = KINDS.get(name.toLowerCase()) ?? "tool"
  switch (kind) {
    case "run":
      return Result.succeed({ text, kind, command: inside, pattern: inside ? parseCommandPattern(inside) : undefined })
    case "read":
    case "write":
      return Result.succeed({ text, kind, path: inside })
    case "network": {
      const domain = /^domain:\s*([^\s/:@]+|\[[\da-f:]+\])$/i.exec(inside ?? "")?.[1]
      if (inside !== undefined && !URL.canParse(`http://${domain ?? ""}`)) {
        return invalid("Name a domain, such as WebFetch(domain:example.com) or WebFetch(domain:*.example.com).")
      }
      return Result.succeed({ text, kind, domain: domain && new URL(`http://${domain}`).hostname.replace(/\.$/, "") })
    }
    case "search":
      return inside === undefined ? Result.succeed({ text, kind }) : invalid("WebSearch takes no pattern.")
    case "tool":
      return inside === undefined || /^(agent|task|skill)$/i.test(name)
        ? Result.succeed({ text, kind, name, subject: inside })
        : invalid(`${name} takes no pattern. Paths go in Read(...) and Edit(...), which cover every file tool.`)
  }
}

/** `//a` is absolute, `~/a` is in the home folder, `/a` and `./a` are in the session's, and a bare name is anywhere in it. */
const anchorsOf = (path: string, { cwd, home }: Places, side: Side): ReadonlyArray<readonly [string, string]> => {
  if (path.startsWith("//")) return [["/", path]]
  if (/^~(\/|$)/.test(path)) return [[home, path.slice(1)]]
  const bare = !/\/./.test(path) && !/^\.\.?\/?$/.test(path)
  const local = [cwd, bare ? `**/${path}` : path] as const
  // Whoever denies /etc/** hardly means the project's own etc folder alone.
  return side === "deny" && (bare || path.startsWith("/")) ? [local, ["/", local[1]]] : [local]
}

/** Covers what `wild` matches below `root`, and all below that. Few paths get as far as the glob, which is the slow part. */
const pathTest = (root: string, wild: string): ((path: string) => boolean) => {
  const pattern = Glob.escape(root).replace(/^\/$/, "") + wild
  let globs: ReadonlyArray<Glob.Glob> | undefined
  return (path) => {
    if (!isInside(root, path)) return false
    if (wild === "") return true
    globs ??= [pattern, `${pattern}/**`].map((each) => Glob.make(each, { dot: true }))
    return globs.some((glob) => Glob.match(glob, path))
  }
}

export const bindRule = (rule: Rule, places: Places, side: Side): BoundRule => {
  if (!("path" in rule) || rule.path === undefined) return { ...rule, coversPath: () => true, roots: [] }
  const fold = (text: string) => (side === "deny" ? text.toLowerCase() : text)
  const patterns = anchorsOf(rule.path, places, side).flatMap(([anchor, rest]) => {
    const whole = join(Glob.escape(anchor), rest).replace(/(\/\*\*)?\/?$/, "")
    const [, fixed = "", wild = ""] = /^((?:\/(?:[^\\*?[{/]|\\.)*(?=\/|$))*)(.*)$/s.exec(whole) ?? []
    const root = fixed.replace(/\\(.)/gs, "$1")
    // A link in a repository must not widen what is allowed, but what is denied stays denied behind one.
    const roots = side === "deny" || anchor !== places.cwd ? new Set([root, realPath(root)]) : [root]
    return Array.from(roots, (each) => ({ root: each, covers: pathTest(fold(each), fold(wild)) }))
  })
  return {
    ...rule,
    coversPath: (path) => patterns.some(({ covers }) => covers(fold(path))),
    roots: patterns.map(({ root }) => root).filter((root) => root !== "" && exists(root)),
  }
}

const wildcard = (pattern: string, text: string) => matchesPieces(pattern.split("*"), text)

/** Claude Code has had two names for the tool that starts a sub-agent. */
const canonical = (name: string) => name.toLowerCase().replace(/^task$/, "agent")

/** An agent may forgive the case of a sub-agent's or a skill's name, and the marks round and in it. */
const loosely = (name: string) => name.toLowerCase().replace(/[\s/_-]/g, "")

const namesTool = (rule: Rule, { name, input }: ToolCall, side: Side): boolean => {
  if (rule.kind !== "tool") return false
  const [wanted, actual] = [canonical(rule.name), canonical(name)]
  const wholeSource = /^mcp__(?!.*__)/.test(wanted) && actual.startsWith(`${wanted}__`)
  if (!wholeSource && !wildcard(wanted, actual)) return false
  if (rule.subject === undefined) return true
  const { subagent_type: agent = "general-purpose", skill } = Object(input)
  const [pattern, subject] = [rule.subject.replace(/:\*$/, "*"), String(actual === "skill" ? skill : agent)]
  return side === "deny" ? wildcard(loosely(pattern), loosely(subject)) : wildcard(pattern, subject)
}

/** Whether a rule is about the call as a whole: its tool, or its very command. */
export const coversCall = (rule: Rule, call: ToolCall, side: Side): boolean => {
  if (rule.kind !== "run") return namesTool(rule, call, side)
  if (call.action.kind !== "shell") return false
  const command = call.action.command.trim()
  if (rule.command === undefined || rule.command === command) return true
  return side === "deny" && rule.pattern === undefined && wildcard(rule.command.replace(/:\*$/, "*"), command)
}

const coversHost = (rule: Rule, host: string | undefined): boolean =>
  host === undefined ? rule.kind === "search" : rule.kind === "network" && wildcard(rule.domain ?? "*", host)

export const allows = (rule: BoundRule, access: Access): boolean => {
  switch (access.kind) {
    case "read":
      // Whoever may edit a file may read it.
      return (
        (rule.kind === "read" || (rule.kind === "write" && rule.path !== undefined)) && rule.coversPath(access.real)
      )
    case "write":
      return rule.kind === "write" && rule.coversPath(access.real)
    case "run":
      return rule.kind === "run" && rule.pattern !== undefined && matchesExactly(rule.pattern, access.words)
    case "network":
      return coversHost(rule, access.host)
    default:
      return false
  }
}

export const denies = (rule: BoundRule, access: Access): boolean => {
  const covers = ({ path, real }: Target) => rule.coversPath(real) || (path !== real && rule.coversPath(path))
  switch (access.kind) {
    case "read":
    case "write":
      return rule.kind === access.kind && covers(access)
    case "mention":
      // Under a bare `Read`, every argument would be a forbidden file.
      if (rule.kind === "read") return rule.path !== undefined && covers(access)
      if (rule.kind !== "write" || access.change === "none") return false
      return covers(access) || (access.change === "all" && rule.roots.some((root) => isInside(access.real, root)))
    case "run": {
      if (access.blind.some((kind) => kind === rule.kind)) return true
      const pattern = rule.kind === "run" ? rule.pattern : undefined
      return pattern !== undefined && [access.words, ...access.starts].some((words) => mayMatch(pattern, words))
    }
    case "unclear":
      return rule.kind === access.about
    case "network":
      return coversHost(rule, access.host)
    case "tool":
      return false
  }
}
