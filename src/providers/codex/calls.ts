/**
 * The gate. Codex tells of each call twice: on stdout, in order with all else, and by its hook, which brings the input
 * and waits for the verdict. A call starts when both have come, so it cannot overtake what was said before it, and a
 * request that Codex did not make is never judged.
 *
 *   announced + arrived → judging → allowed → cleared (the hook has ended) → running (it has an item) → background
 */
import { Equal, Option, Schema } from "effect"
import type { Draft } from "../../domain/events.ts"
import { hostToolName, textResult, type ToolCall, type ToolResult } from "../../domain/tool.ts"
import type { Verdict } from "../../runner/contract.ts"
import type { Output, Step } from "../../runner/protocol.ts"
import type { McpRequest } from "../mcp-loopback.ts"
import { describeTool } from "./tools.ts"
import type { Item } from "./wire.ts"

interface Hooked {
  readonly requestId: string
  readonly call: ToolCall
}

type Call =
  | { readonly stage: "announced" }
  | { readonly stage: "hosted"; readonly requestId: string }
  | ({ readonly stage: "arrived" | "judging" | "allowed" | "cleared" | "running" | "background" } & Hooked)

/** By call id, which is also the id of what is asked of the host. */
export type Calls = ReadonlyMap<string, Call>

/** `hosted` tools are judged when they are called, by their true names. `withheld` ones are not the session's. */
export type Sort = (name: string) => "hosted" | "withheld" | "own"

const put = (calls: Calls, id: string, call: Call | undefined): Calls => {
  const next = new Map(calls)
  if (call) next.set(id, call)
  else next.delete(id)
  return next
}

const reply = (requestId: string, result: object): Output => ({ type: "reply", requestId, result })

const hookReply = (requestId: string, verdict: Exclude<Verdict, { decision: "ask" }>): Output => {
  // Codex takes `allow` only together with a new input.
  const decision =
    verdict.decision === "deny"
      ? { permissionDecision: "deny", permissionDecisionReason: verdict.reason.trim() || "This call was denied." }
      : verdict.input !== undefined && { permissionDecision: "allow", updatedInput: verdict.input }
  const output = decision ? { hookSpecificOutput: { hookEventName: "PreToolUse", ...decision } } : {}
  return reply(requestId, textResult(JSON.stringify(output)))
}

const turnAway = (requestId: string, reason: string): Output => hookReply(requestId, { decision: "deny", reason })

const started = (toolCallId: string, { name, input }: Pick<ToolCall, "name" | "input">): Output => ({
  type: "tool.started",
  toolCallId,
  name,
  input,
})

type Ending = Pick<Draft<"tool.completed">, "status" | "output">
const completed = (toolCallId: string, ending: Ending): Output => ({ type: "tool.completed", toolCallId, ...ending })

const withdraw = (requestId: string): ReadonlyArray<Output> => [
  { type: "cancel", requestId },
  { type: "agent.withdrew", requestId },
]

/** A patch inside a command comes to the hook twice, and only the command gets an item. */
const carries = (outer: ToolCall, inner: ToolCall): boolean => outer.name === "Bash" && inner.name === "apply_patch"

const isJudged = (calls: Calls, inner: ToolCall): boolean =>
  [...calls.values()].some(
    (outer) =>
      outer.stage === "cleared" &&
      carries(outer.call, inner) &&
      Equal.equals([outer.call.action, outer.call.cwd], [inner.action, inner.cwd]),
  )

const begin = (calls: Calls, sort: Sort, id: string, { requestId, call }: Hooked): Step<Calls> => {
  const kind = sort(call.name)
  if (kind === "hosted" || isJudged(calls, call))
    return [put(calls, id, undefined), [hookReply(requestId, { decision: "allow" })]]
  const judging = put(calls, id, { stage: "judging", requestId, call })
  if (kind === "own")
    return [judging, [started(id, call), { type: "check", requestId: id, pending: { toolCallId: id, call } }]]
  const [next, outputs] = judged(judging, id, { decision: "deny", reason: `This session has no ${call.name} tool.` })
  return [next, [started(id, call), ...outputs]]
}

export const announced = (calls: Calls, sort: Sort, id: string): Step<Calls> => {
  const known = calls.get(id)
  return known?.stage === "arrived" ? begin(calls, sort, id, known) : [put(calls, id, { stage: "announced" }), []]
}

const asHookInput = Schema.decodeUnknownOption(
  Schema.Struct({ id: Schema.String, name: Schema.String, input: Schema.Unknown, cwd: Schema.String }),
)

export const arrived = (calls: Calls, sort: Sort, { requestId, params }: McpRequest): Step<Calls> => {
  const hook = Option.getOrUndefined(asHookInput(params.arguments))
  const known = hook && calls.get(hook.id)
  if (!hook || (known && known.stage !== "announced"))
    return [calls, [turnAway(requestId, "Eyrie cannot read this call.")]]
  // The hook's `cwd` is the call's own: a command's `workdir`.
  const hooked = { requestId, call: { ...describeTool(hook.name, hook.input), cwd: hook.cwd } }
  return known ? begin(calls, sort, hook.id, hooked) : [put(calls, hook.id, { stage: "arrived", ...hooked }), []]
}

export const judged = (calls: Calls, id: string, verdict: Verdict): Step<Calls> => {
  const known = calls.get(id)
  if (known?.stage !== "judging") return [calls, []]
  if (verdict.decision === "ask") {
    const pending = { toolCallId: id, call: known.call }
    return [calls, [{ type: "agent.asking", requestId: id, reason: verdict.reason, pending }]]
  }
  const answer = hookReply(known.requestId, verdict)
  // A blocked call gets no item from Codex.
  return verdict.decision === "deny"
    ? [put(calls, id, undefined), [completed(id, { status: "denied", output: verdict.reason }), answer]]
    : [put(calls, id, { ...known, stage: "allowed" }), [answer]]
}

/** A hook that ends without its verdict was cancelled or has failed. Either way the call does not run. */
export const hookEnded = (calls: Calls, id: string): Step<Calls> => {
  const known = calls.get(id)
  if (known?.stage === "allowed") return [put(calls, id, { ...known, stage: "cleared" }), []]
  if (known?.stage !== "judging") return [calls, []]
  return [put(calls, id, undefined), [...withdraw(id), completed(id, { status: "cancelled", output: "" })]]
}

/** For Codex's own question about a command or a patch. */
export const mayRun = (calls: Calls, id: string): boolean => calls.get(id)?.stage === "running"

export const itemStarted = (calls: Calls, { id }: Item): Calls => {
  const known = calls.get(id)
  return known?.stage === "cleared" ? put(calls, id, { ...known, stage: "running" }) : calls
}

const textOf = (content: ReadonlyArray<{ readonly type: string; readonly text?: string | null }>): string =>
  content.map((part) => part.text ?? `[${part.type}]`).join("\n")

const outputOf = (item: Item): string => {
  switch (item.type) {
    case "commandExecution":
      return (item.exitCode ? `Exit code ${item.exitCode}\n` : "") + (item.aggregatedOutput ?? "")
    case "fileChange":
      return item.changes.map(({ path }) => path).join("\n")
    case "mcpToolCall":
      return item.error?.message ?? textOf(item.result?.content ?? [])
    default:
      return item.type === "imageView" ? "[image]" : ""
  }
}

const task = (taskId: string, { action, name }: ToolCall, status: Draft<"task.updated">["status"]) => {
  const description = action.kind === "shell" ? action.command : name
  return { type: "task.updated", taskId, toolCallId: taskId, kind: "shell", status, description } as const
}

/** The exit codes of a command that Codex was told to end: by SIGTERM, by SIGKILL, or not known. */
const ENDED = new Set([143, 137, -1])

export const itemCompleted = (calls: Calls, item: Item): Step<Calls> => {
  const known = calls.get(item.id)
  if (known?.stage !== "running" && known?.stage !== "background") return [calls, []]
  const failed = "status" in item && item.status !== "completed"
  const rest = put(calls, item.id, undefined)
  if (known.stage === "running") {
    const ending = { status: failed ? "error" : "ok", output: outputOf(item) } as const
    const inner =
      item.type === "fileChange" &&
      [...calls].findLast(([, other]) => other.stage === "cleared" && carries(known.call, other.call))?.[0]
    return inner
      ? [put(rest, inner, undefined), [completed(inner, ending), completed(item.id, ending)]]
      : [rest, [completed(item.id, ending)]]
  }
  const stopped = "exitCode" in item && ENDED.has(item.exitCode ?? 0)
  return [rest, [task(item.id, known.call, stopped ? "stopped" : failed ? "failed" : "completed")]]
}

/** Once a model call's tools have all returned: those without an item either have none, or were turned down by Codex. */
export const stepEnded = (calls: Calls): Step<Calls> => [
  new Map([...calls].filter(([, { stage }]) => stage !== "cleared")),
  [...calls].flatMap(([id, known]) => {
    if (known.stage !== "cleared") return []
    return known.call.action.kind === "session" || known.call.action.kind === "unknown"
      ? completed(id, { status: "ok", output: "" })
      : completed(id, { status: "error", output: "Codex could not carry out this call, and told the model why." })
  }),
]

export const isTask = (calls: Calls, id: string): boolean => calls.get(id)?.stage === "background"

export const hasCommand = (calls: Calls): boolean => [...calls.values()].some(({ stage }) => stage === "running")

/** A command that is still running after a turn that was not interrupted goes on as a task. */
export const turnEnded = (calls: Calls, interrupted: boolean): Step<Calls> => {
  const left = new Map<string, Call>()
  const outputs: Array<Output> = []
  for (const [id, known] of calls) {
    if (known.stage === "background") left.set(id, known)
    if (known.stage === "judging" || known.stage === "hosted") outputs.push(...withdraw(id))
    if (known.stage === "judging" || known.stage === "arrived")
      outputs.push(turnAway(known.requestId, "The turn ended."))
    if (known.stage === "hosted") outputs.push(reply(known.requestId, textResult("The turn ended.", true)))
    if (known.stage !== "running" || known.call.action.kind !== "shell" || interrupted) continue
    left.set(id, { ...known, stage: "background" })
    outputs.push(
      completed(id, { status: "ok", output: "It goes on in the background." }),
      task(id, known.call, "running"),
    )
  }
  return [left, outputs]
}

export const hostCalled = (calls: Calls, { requestId, server, params }: McpRequest): Step<Calls> => {
  const { name: tool = "", arguments: input = {}, _meta } = params
  // A call that the hook judged under another name must not bring that verdict along.
  const toolCallId = typeof _meta?.callId === "string" && !calls.has(_meta.callId) ? _meta.callId : requestId
  return [
    put(calls, toolCallId, { stage: "hosted", requestId }),
    [
      started(toolCallId, { name: hostToolName(server, tool), input }),
      { type: "call", requestId: toolCallId, call: { toolCallId, server, tool, input } },
    ],
  ]
}

export const hostAnswered = (calls: Calls, id: string, result: ToolResult): Step<Calls> => {
  const known = calls.get(id)
  if (known?.stage !== "hosted") return [calls, []]
  const ending = { status: result.isError ? "error" : "ok", output: textOf(result.content) } as const
  return [put(calls, id, undefined), [completed(id, ending), reply(known.requestId, result)]]
}
