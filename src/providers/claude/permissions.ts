/**
 * The gate. The PreToolUse hook takes every call to the policy. A hook times out, so a person is waited for in
 * `can_use_tool`, which the CLI sends after the hook has answered `ask`.
 */
import { Equal, Predicate } from "effect"
import type { PendingCall, Permission, Verdict } from "../../runner/contract.ts"
import type { Output, Step } from "../../runner/protocol.ts"
import { respond } from "./control.ts"

export const HOOKS = { PreToolUse: [{ hookCallbackIds: ["policy"], timeout: 600, onFailure: "block" }] }

interface Request {
  readonly via: "hook" | "prompt"
  readonly pending: PendingCall
}

export interface Gate {
  /** By request id. */
  readonly open: ReadonlyMap<string, Request>
  /** What the hook said, by tool call id, until the call ends. */
  readonly verdicts: ReadonlyMap<string, { readonly verdict: Verdict; readonly input: unknown }>
}

export const emptyGate: Gate = { open: new Map(), verdicts: new Map() }

const without = <V>(map: ReadonlyMap<string, V>, key: string): ReadonlyMap<string, V> =>
  new Map([...map].filter(([other]) => other !== key))

const hookAnswer = (verdict: Verdict): object => ({
  hookSpecificOutput: {
    hookEventName: "PreToolUse",
    permissionDecision: verdict.decision,
    ...(verdict.decision === "allow"
      ? { updatedInput: verdict.input, additionalContext: verdict.context }
      : { permissionDecisionReason: verdict.reason }),
  },
})

const promptAnswer = ({ call }: PendingCall, permission: Permission): object => {
  if (permission.decision === "deny") return { behavior: "deny", message: permission.reason }
  const { input = call.input, answers } = permission
  return { behavior: "allow", updatedInput: answers && Predicate.isObject(input) ? { ...input, answers } : input }
}

const asking = (requestId: string, pending: PendingCall, reason: string): Output => ({
  type: "agent.asking",
  requestId,
  reason,
  pending,
})

export const requested = (gate: Gate, requestId: string, request: Request): Step<Gate> => {
  const { pending, via } = request
  const waiting = { ...gate, open: new Map(gate.open).set(requestId, request) }
  const earlier = via === "prompt" ? gate.verdicts.get(pending.toolCallId) : undefined
  if (earlier?.verdict.decision === "ask") return [waiting, [asking(requestId, pending, earlier.verdict.reason)]]
  // The CLI asks again about paths that it thinks sensitive. The policy has spoken, and there is no second one.
  if (earlier?.verdict.decision === "allow" && Equal.equals(earlier.input, pending.call.input)) {
    return [gate, [respond(requestId, promptAnswer(pending, earlier.verdict))]]
  }
  return [waiting, [{ type: "check", requestId, pending }]]
}

export const answered = (gate: Gate, requestId: string, verdict: Verdict): Step<Gate> => {
  const request = gate.open.get(requestId)
  if (request === undefined) return [gate, []]
  const { pending } = request
  const open = without(gate.open, requestId)
  if (request.via === "hook") {
    const input = (verdict.decision === "allow" ? verdict.input : undefined) ?? pending.call.input
    const verdicts = new Map(gate.verdicts).set(pending.toolCallId, { verdict, input })
    return [{ open, verdicts }, [respond(requestId, hookAnswer(verdict))]]
  }
  return verdict.decision === "ask"
    ? [gate, [asking(requestId, pending, verdict.reason)]]
    : [{ ...gate, open }, [respond(requestId, promptAnswer(pending, verdict))]]
}

export const withdrawn = (gate: Gate, requestId: string): Step<Gate> => [
  { ...gate, open: without(gate.open, requestId) },
  [
    { type: "cancel", requestId },
    { type: "agent.withdrew", requestId },
  ],
]

export const callEnded = (gate: Gate, toolCallId: string): Gate => ({
  ...gate,
  verdicts: without(gate.verdicts, toolCallId),
})
