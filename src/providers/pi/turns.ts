/** A turn, from its prompt to `agent_settled`. Its last reply decides how it ended. */
import type { Failure } from "../../domain/errors.ts"
import type { ContentBlock, Outcome, Prompt, Steer } from "../../runner/contract.ts"
import type { Output, Step } from "../../runner/protocol.ts"
import { failure, failureIn } from "../failures.ts"
import { turnOver } from "../steps.ts"
import type { Line, LineOf } from "./wire.ts"

export interface Turn {
  /** Whether the prompt has been read. A user message after that is a steer. */
  readonly prompted: boolean
  /** The inputs that are written as steers, but not yet read. */
  readonly steers: ReadonlyArray<string>
  /** The model calls that it may still follow with another. */
  readonly callsLeft: number
  readonly error: Failure | undefined
  /** Set once Eyrie has told Pi to abort. */
  readonly stopping: Outcome | undefined
}

type Turning = Step<Turn | undefined>

const cancelled: Outcome = { status: "cancelled" }

export const write = (type: string, fields?: object): Output => ({ type: "write", line: { type, ...fields } })

export const begin = (maxTurns = Infinity): Turn => ({
  prompted: false,
  steers: [],
  callsLeft: maxTurns,
  error: undefined,
  stopping: undefined,
})

const messageOf = (content: ReadonlyArray<ContentBlock>) => ({
  // Pi takes a message that starts with a slash for a command.
  message: content
    .flatMap((block) => (block.type === "text" ? block.text : []))
    .join("\n\n")
    .replace(/^\//, " /"),
  images: content.flatMap((block) =>
    block.type === "image" ? { type: "image", mimeType: block.mediaType, data: block.data } : [],
  ),
})

const commandOf = (prompt: Prompt): Output => {
  if ("content" in prompt) return write("prompt", messageOf(prompt.content))
  if (prompt.command === "compact") return write("compact", prompt.args ? { customInstructions: prompt.args } : {})
  return write("prompt", { message: `/${prompt.command} ${prompt.args}`.trimEnd() })
}

/** A steer that missed its turn stays in Pi's queue, while the session sends it again as a prompt. */
export const opening = (prompt: Prompt): ReadonlyArray<Output> => [write("clear_queue"), commandOf(prompt)]

export const steer = (turn: Turn, { inputId, content }: Steer): Turning => [
  { ...turn, steers: [...turn.steers, inputId] },
  [write("steer", messageOf(content))],
]

export const stop = (turn: Turn, stopping: Outcome = cancelled): Turning => [
  { ...turn, stopping },
  [write("clear_queue"), write("abort")],
]

export const end = (outcome: Outcome): Turning => [undefined, turnOver(outcome)]

const NO_CREDENTIAL = /^(No API key|No model|Authentication failed for)/i

/** A prompt that Pi refuses, or that an extension deals with, starts no run. Nor does a compaction. */
const response = (turn: Turn, { command, error, data }: LineOf<"response">): Turning => {
  if (command !== "prompt" && command !== "compact") return [turn, []]
  if (error === undefined) {
    return command === "compact" || data?.disposition === "handled" ? end({ status: "completed" }) : [turn, []]
  }
  const [cause = ""] = error.split("\n")
  return end({
    status: "failed",
    error: NO_CREDENTIAL.test(cause) ? failure("not_logged_in", cause) : failureIn(error),
  })
}

const messageEnd = (turn: Turn, { message }: LineOf<"message_end">): Turning => {
  if (message.role === "assistant") {
    const error =
      message.stopReason === "error" ? failureIn(message.errorMessage ?? "The model call failed") : undefined
    return [{ ...turn, error, callsLeft: turn.callsLeft - (message.stopReason === "toolUse" ? 1 : 0) }, []]
  }
  if (message.role !== "user") return [turn, []]
  const [inputId, ...steers] = turn.steers
  return turn.prompted && inputId !== undefined
    ? [{ ...turn, steers }, [{ type: "agent.steered", inputId }]]
    : [{ ...turn, prompted: true }, []]
}

export const follow = (turn: Turn, line: Line): Turning => {
  switch (line.type) {
    case "response":
      return response(turn, line)
    case "message_end":
      return messageEnd(turn, line)
    case "agent_start":
      // Pi ignores an abort that comes while it is still preparing the prompt.
      return turn.stopping ? stop(turn, turn.stopping) : [turn, []]
    case "turn_start":
      return turn.callsLeft > 0 || turn.stopping
        ? [turn, []]
        : stop(turn, { status: "failed", error: failure("max_turns", "The run has made all its model calls") })
    case "agent_settled":
      if (turn.stopping || line.aborted) return end(turn.stopping ?? cancelled)
      return end(turn.error ? { status: "failed", error: turn.error } : { status: "completed" })
    default:
      return [turn, []]
  }
}
