/** What it takes to go on with a Codex thread. */
import { Option, Schema } from "effect"
import type { ResumeHandle } from "../../runner/contract.ts"

const CodexHandle = Schema.Struct({
  threadId: Schema.String,
  /** Of the system prompt that the thread was last told. */
  promptHash: Schema.optionalKey(Schema.String),
  /** The thread is the parent's: the next process copies it up to this turn. */
  forkAt: Schema.optionalKey(Schema.String),
})
export type CodexHandle = typeof CodexHandle.Type

export const readHandle = (handle: ResumeHandle | undefined): CodexHandle | undefined =>
  Option.getOrUndefined(Schema.decodeUnknownOption(CodexHandle)(handle))
