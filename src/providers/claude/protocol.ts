/** Claude's stream-json protocol as one pure step: the handshake, and the routing of each line and command. */
import { Equal } from "effect"
import { notice } from "../../domain/events.ts"
import type { Activity, PendingCall, RunnerConfig, Tuning } from "../../runner/contract.ts"
import { type Command, type Output, type Protocol, SPARE_REFUSED, type Step } from "../../runner/protocol.ts"
import { into } from "../steps.ts"
import { askCost, refuse, request, userMessage } from "./control.ts"
import { explainExit } from "./failures.ts"
import type { ClaudeHandle } from "./handle.ts"
import { initialize } from "./handshake.ts"
import { type Calls, mcpMessage, mcpResult, setServers, toolList, toolsChanged } from "./host-tools.ts"
import { offerOf } from "./offer.ts"
import { answered, callEnded, emptyGate, type Gate, requested, withdrawn } from "./permissions.ts"
import { taskOf } from "./tasks.ts"
import { describeTool } from "./tools.ts"
import { type Memory, startMemory, translate } from "./translate.ts"
import { retune } from "./tuning.ts"
import { begin, cancelled, follow, interrupt, noTurns, showsTurn, type Turns } from "./turns.ts"
import { countCost, startMeter, totalCostIn } from "./usage.ts"
import { DeltaLine, Line, type LineOf } from "./wire.ts"

export interface State {
  readonly memory: Memory
  readonly turns: Turns
  readonly gate: Gate
  readonly calls: Calls
  readonly tuning: Tuning
}

const pendingCall = (
  state: State,
  toolCallId: string,
  name: string,
  input: unknown,
  agentId?: string | null,
): PendingCall => ({
  toolCallId,
  call: describeTool(name, input),
  ...taskOf(state.memory.tasks, agentId),
})

const controlRequest = (state: State, { request_id: id, request: body }: LineOf<"control_request">): Step<State> => {
  if ("message" in body) return into(state, "calls", mcpMessage(state.calls, id, body.server_name, body.message))
  if ("tool_name" in body) {
    const pending = pendingCall(state, body.tool_use_id ?? id, body.tool_name, body.input, body.agent_id)
    return into(state, "gate", requested(state.gate, id, { via: "prompt", pending }))
  }
  if (!("input" in body)) return [state, [refuse(id, `Eyrie cannot answer this ${body.subtype} request.`)]]
  const { tool_use_id, tool_name, tool_input, agent_id, cwd } = body.input
  const pending = pendingCall(state, tool_use_id ?? id, tool_name, tool_input, agent_id)
  const call = cwd ? { ...pending.call, cwd } : pending.call
  return into(state, "gate", requested(state.gate, id, { via: "hook", pending: { ...pending, call } }))
}

const controlResponse = (
  state: State,
  { request_id: id, error, response }: LineOf<"control_response">["response"],
): Step<State> => {
  if (id === "interrupt" && Array.isArray(response?.cancelled))
    return into(state, "turns", cancelled(state.turns, response.cancelled))
  if (id === "cost" || id === "first-cost") {
    const { memory } = state
    const total = totalCostIn(response?.text)
    if (total === undefined) return [state, []]
    const meter = id === "cost" ? countCost(memory.meter, total) : { ...memory.meter, totalCostUsd: total }
    return [{ ...state, memory: { ...memory, meter } }, []]
  }
  if (id === "claim" && error)
    return [state, [{ type: "fatal", error: { kind: "runtime", code: SPARE_REFUSED, message: error } }]]
  if (id !== "initialize") return [state, error ? [notice("warning", "agent_refused", error)] : []]
  if (error || response?.hooks_applied === false) {
    const message = `Claude Code did not accept Eyrie's tool policy hook. ${error ?? "Check its managed settings."}`
    return [state, [{ type: "fatal", error: { kind: "configuration", code: "policy_not_enforced", message } }]]
  }
  return [state, [{ type: "agent.ready", offer: offerOf(response) }]]
}

/** The session id changes after `/clear`, so it is taken anew from each turn. */
const conversation = ({ meter, plan }: Memory, line: Line): ReadonlyArray<Output> => {
  if (line.type === "system" && line.subtype === "session_state_changed" && line.state === "idle")
    return [{ type: "agent.quiet" }]
  if (!("session_id" in line) || !line.session_id || (line.type === "result" && line.startup_failure_reason)) return []
  const handle: ClaudeHandle = { sessionId: line.session_id, totalCostUsd: meter.totalCostUsd, plan }
  return [
    { type: "identified", providerSessionId: line.session_id },
    { type: "agent.resumable", handle },
  ]
}

const work = (state: State, line: Line): Step<State> => {
  const [memory, translated] = translate(state.memory, line)
  if (line.type === "stream_event") return [memory === state.memory ? state : { ...state, memory }, translated]
  // The CLI reports a call that an interrupt stopped as one that the user refused.
  const asInterrupted = (event: Activity): Activity =>
    event.type === "tool.completed" && event.status !== "ok" && !event.taskId
      ? { ...event, status: "cancelled" }
      : event
  const events = state.turns.current?.interrupted ? translated.map(asInterrupted) : translated
  const gate = events.reduce(
    (open, event) => (event.type === "tool.completed" ? callEnded(open, event.toolCallId) : open),
    state.gate,
  )
  // The answer is back before the next tool call, at which budgets are checked.
  const costQuestion = events.some(({ type }) => type === "tool.completed") ? [askCost("cost")] : []
  const [turns, ofTurn] = follow(state.turns, line)
  const ended = ofTurn.some((output) => output.type === "turn.ended")
  const meter = ended ? startMeter(memory.meter.totalCostUsd) : memory.meter
  return [
    { ...state, memory: { ...memory, meter }, turns, gate },
    [...conversation(memory, line), ...events, ...ofTurn, ...costQuestion],
  ]
}

const receive = (state: State, line: Line): Step<State> => {
  if (line.type === "control_request") return controlRequest(state, line)
  if (line.type === "control_response") return controlResponse(state, line.response)
  if (line.type === "control_cancel_request") return into(state, "gate", withdrawn(state.gate, line.request_id))
  if (state.turns.current !== undefined || !showsTurn(line)) return work(state, line)
  const [next, outputs] = work({ ...state, turns: begin(state.turns, []) }, line)
  return [next, [{ type: "turn.began", inputIds: [] }, ...outputs]]
}

const send = (opening: ReadonlyArray<Output>, state: State, command: Command): Step<State> => {
  switch (command.type) {
    case "open":
      return [state, opening]
    case "turn":
      return into(state, "turns", [
        begin(state.turns, [command.turn.id]),
        [userMessage(command.turn.id, command.turn.prompt)],
      ])
    case "steer": {
      const { id, inputId, content } = command.steer
      const steers = [...state.turns.steers, { id, inputId }]
      return into(state, "turns", [{ ...state.turns, steers }, [userMessage(id, { content })]])
    }
    case "interrupt":
      return into(state, "turns", interrupt(state.turns))
    case "configure": {
      const { tuning } = command
      const ofModel = (retune(state.tuning, tuning) ?? []).map((body) => request("other", body))
      const ofTools = Equal.equals(state.tuning.toolServers, tuning.toolServers) ? [] : [setServers(tuning.toolServers)]
      return [{ ...state, tuning }, [...ofModel, ...ofTools]]
    }
    case "stop-task":
      return [state, [request("other", { subtype: "stop_task", task_id: command.taskId })]]
    case "refresh-tools":
      return [state, state.tuning.toolServers.includes(command.server) ? [toolsChanged(command.server)] : []]
    case "checked":
      return into(state, "gate", answered(state.gate, command.requestId, command.verdict))
    case "answer":
      return into(state, "gate", answered(state.gate, command.requestId, command.permission))
    case "listed":
      return into(state, "calls", mcpResult(state.calls, command.requestId, toolList(command.tools)))
    case "called":
      return into(state, "calls", mcpResult(state.calls, command.requestId, command.result))
  }
}

export const claudeProtocol = (
  config: RunnerConfig,
  resume: ClaudeHandle | undefined,
  opening: Output = initialize(config),
): Protocol<State, Line> => ({
  wire: Line,
  frequent: DeltaLine,
  initial: {
    memory: startMemory(resume?.totalCostUsd, resume?.plan),
    turns: noTurns,
    gate: emptyGate,
    calls: new Map(),
    tuning: config.tuning,
  },
  receive,
  // A resumed process starts from a total that a crash or a fork may have left different from the handle's.
  send: (state, command) => send(resume ? [opening, askCost("first-cost")] : [opening], state, command),
  explainExit,
})
