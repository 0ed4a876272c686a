/** The lines of a message, a tool call and a result, in the order and shape that the real CLI gives them. */
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { setImmediate, setTimeout } from "node:timers/promises"
import type { FakeCall, FakeMessage, Fields } from "./step.ts"
import { ask, lineOf, MODEL, print, write, WRITE_BYTES } from "./wire.ts"

const usage = { input_tokens: 100, output_tokens: 10, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 }
const COST_OF_A_TURN = 0.001

const newMessage = () => ({ id: `msg_${randomUUID()}`, role: "assistant", model: MODEL, stop_reason: null, usage })

const printAssistant = (message: Fields, block: Fields, more?: Fields) =>
  print({ type: "assistant", parent_tool_use_id: null, message: { ...message, content: [block] }, ...more })

/** Ends early on an interrupt. */
export const pause = async (time: number | "interrupt", signal: AbortSignal): Promise<void> => {
  if (signal.aborted) return
  await (time === "interrupt" ? once(signal, "abort") : setTimeout(time, undefined, { signal }).catch(() => {}))
}

export const streamMessage = async (step: FakeMessage, signal: AbortSignal): Promise<string> => {
  const message = newMessage()
  const kind = step.thinking ? "thinking" : "text"
  const eventLine = (event: Fields) =>
    lineOf({ type: "stream_event", parent_tool_use_id: null, api_message_id: message.id, event })

  write(1, eventLine({ type: "message_start", message: { ...message, content: [] } }))
  let lines = eventLine({ type: "content_block_start", index: 0, content_block: { type: kind, [kind]: "" } })
  let text = ""
  for (let n = 0; n < (step.repeat ?? 1) && !signal.aborted; n++) {
    const piece = step.say.replaceAll("{n}", String(n))
    text += piece
    lines += eventLine({ type: "content_block_delta", index: 0, delta: { type: `${kind}_delta`, [kind]: piece } })
    if (step.delayMs === undefined && lines.length < WRITE_BYTES) continue
    write(1, lines)
    lines = ""
    await (step.delayMs ? pause(step.delayMs, signal) : setImmediate())
  }
  write(1, lines)
  if (step.stall) await pause("interrupt", signal)

  printAssistant(message, { type: kind, [kind]: text }, signal.aborted ? { aborted: true } : {})
  write(1, eventLine({ type: "content_block_stop", index: 0 }))
  write(1, eventLine({ type: "message_delta", delta: { stop_reason: "end_turn" }, usage }))
  write(1, eventLine({ type: "message_stop" }))
  return text
}

/** Gives the reason why the host refused the call, if it did. */
const refusalOf = async (call: FakeCall, id: string, hook: string | undefined, signal: AbortSignal) => {
  const { tool: tool_name, input = {} } = call
  if (hook !== undefined && !call.skipHook) {
    const hookInput = { hook_event_name: "PreToolUse", tool_name, tool_input: input, tool_use_id: id }
    const answer = await ask({ subtype: "hook_callback", callback_id: hook, tool_use_id: id, input: hookInput }, signal)
    if (answer === undefined) return "The hook gave no answer."
    const { permissionDecision, permissionDecisionReason } = (answer.hookSpecificOutput ?? {}) as Fields
    if (permissionDecision === "allow") return undefined
    if (permissionDecision === "deny") return `PreToolUse:${tool_name} hook error: ${String(permissionDecisionReason)}`
  }
  const answer = await ask({ subtype: "can_use_tool", tool_name, input, tool_use_id: id }, signal)
  if (answer === undefined) return "The request got no answer."
  return answer.behavior === "allow" ? undefined : String(answer.message)
}

export const callTool = async (call: FakeCall, hook: string | undefined, signal: AbortSignal): Promise<void> => {
  const id = `toolu_${randomUUID()}`
  printAssistant(newMessage(), { type: "tool_use", id, name: call.tool, input: call.input ?? {} })
  const refusal = await refusalOf(call, id, hook, signal)
  const content = refusal ?? (call.output ?? "ok").repeat(call.repeat ?? 1)
  const refused = refusal !== undefined
  print({
    type: "user",
    parent_tool_use_id: null,
    message: { role: "user", content: [{ type: "tool_result", tool_use_id: id, content, is_error: refused }] },
    tool_result_meta: [{ id, permission_decision: { decision: refused ? "reject" : "accept" } }],
  })
}

let turns = 0

export const printResult = (fields: Fields): void => {
  const tokens = { inputTokens: 100, outputTokens: 10, cacheReadInputTokens: 0, cacheCreationInputTokens: 0 }
  print({
    type: "result",
    subtype: "success",
    is_error: false,
    terminal_reason: "completed",
    num_turns: 1,
    permission_denials: [],
    usage,
    total_cost_usd: ++turns * COST_OF_A_TURN,
    model_usage_since_last_result: { [MODEL]: { ...tokens, costUSD: COST_OF_A_TURN, contextWindow: 1_000_000 } },
    ...fields,
  })
}
