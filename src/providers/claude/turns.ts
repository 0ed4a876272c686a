/**
 * Which turn a line belongs to. Claude starts turns by itself, after background work and for steers that came too
 * late, so results are matched to messages by uuid.
 */
import type { Failure } from "../../domain/errors.ts"
import type { Outcome } from "../../runner/contract.ts"
import type { Output, Step } from "../../runner/protocol.ts"
import { failure } from "../failures.ts"
import { fatal } from "../steps.ts"
import { request } from "./control.ts"
import { type Clues, failureOf, outcomeOf } from "./failures.ts"
import type { Line, LineOf, SystemLine } from "./wire.ts"

interface Turn {
  /** The messages that it has yet to answer; none if background work started it. */
  readonly uuids: ReadonlyArray<string>
  readonly clues: Clues
  readonly interrupted: boolean
  /** Why Eyrie cut it short, when that was not the user's wish. */
  readonly gaveUp?: Failure
}

export interface Turns {
  readonly current: Turn | undefined
  /** Written, but not yet read by the model. */
  readonly steers: ReadonlyArray<{ readonly id: string; readonly inputId: string }>
}

export const noTurns: Turns = { current: undefined, steers: [] }

/** The first 401 may only mean that the CLI is renewing its login. It would then go on retrying for three minutes. */
const AUTH_ATTEMPTS = 2

export const begin = (turns: Turns, uuids: ReadonlyArray<string>): Turns => ({
  ...turns,
  current: { uuids, clues: {}, interrupted: false },
})

const amend = (turns: Turns, changes: Partial<Turn>): Turns =>
  turns.current ? { ...turns, current: { ...turns.current, ...changes } } : turns

export const interrupt = (turns: Turns): Step<Turns> => [
  amend(turns, { interrupted: true }),
  [request("interrupt", { subtype: "interrupt", cancel_queued: true })],
]

/** Steers that the turn did not read are already in the CLI's queue, so they are adopted, never sent again. */
const end = ({ steers }: Turns, outcome: Outcome): Step<Turns> => {
  const ended: Output = { type: "turn.ended", outcome }
  if (steers.length === 0) return [noTurns, [ended]]
  const next = begin(
    noTurns,
    steers.map((steer) => steer.id),
  )
  return [next, [ended, { type: "turn.began", inputIds: steers.map((steer) => steer.inputId) }]]
}

const except = (uuids: ReadonlyArray<string>, gone: ReadonlyArray<string>) =>
  uuids.filter((uuid) => !gone.includes(uuid))

const result = (turns: Turns, line: LineOf<"result">): Step<Turns> => {
  const turn = turns.current
  if (line.startup_failure_reason) return [turns, [fatal(failureOf(line, {}))]]
  if (turn === undefined) return [turns, []]
  // The CLI may take several turns over one run: background work came first, or it read adopted steers one by one.
  const uuids = except(turn.uuids, line.user_message_uuids ?? [])
  const isPartial = uuids.length < turn.uuids.length || line.origin?.kind === "task-notification"
  if (isPartial && uuids.length > 0) return [amend(turns, { uuids }), []]
  return end(turns, turn.gaveUp ? { status: "failed", error: turn.gaveUp } : outcomeOf(line, turn.clues))
}

/** A prompt that the interrupt caught before it started gets no result. */
export const cancelled = (turns: Turns, uuids: ReadonlyArray<string>): Step<Turns> => {
  const left = { ...turns, steers: turns.steers.filter((steer) => !uuids.includes(steer.id)) }
  const awaited = turns.current?.uuids ?? []
  const still = except(awaited, uuids)
  return awaited.length > 0 && still.length === 0
    ? end(left, { status: "cancelled" })
    : [amend(left, { uuids: still }), []]
}

const delivered = (turns: Turns, uuid: string): Step<Turns> => {
  const read = turns.steers.find((steer) => steer.id === uuid)
  if (read === undefined) return [turns, []]
  const steers = turns.steers.filter((steer) => steer !== read)
  return [{ ...turns, steers }, [{ type: "agent.steered", inputId: read.inputId }]]
}

const retrying = (turns: Turns, { error_status, attempt }: SystemLine<"api_retry">): Step<Turns> =>
  error_status === 401 && (attempt ?? 0) >= AUTH_ATTEMPTS
    ? interrupt(amend(turns, { gaveUp: failure("invalid_credential", "Authentication failed (HTTP 401)") }))
    : [turns, []]

/** Whether the line shows the main agent at work. */
export const showsTurn = (line: Line): boolean =>
  line.type === "assistant" || line.type === "stream_event"
    ? !line.parent_tool_use_id
    : line.type === "system" && line.subtype === "init"

export const follow = (turns: Turns, line: Line): Step<Turns> => {
  const clue = (clues: Clues): Step<Turns> => [amend(turns, { clues: { ...turns.current?.clues, ...clues } }), []]
  if (line.type === "result") return result(turns, line)
  if (line.type === "assistant" && line.error && !line.parent_tool_use_id) return clue({ error: line.error })
  if (line.type === "rate_limit_event") {
    const { status, resetsAt } = line.rate_limit_info
    return clue({ resetsAt: status === "rejected" && resetsAt ? resetsAt * 1000 : undefined })
  }
  if (line.type === "command_lifecycle" && line.state === "started") return delivered(turns, line.command_uuid)
  if (line.type === "system" && line.subtype === "api_retry") return retrying(turns, line)
  return [turns, []]
}
