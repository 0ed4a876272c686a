/** Looks at how a run ended, and tells the session machine whether another run could mend it. */
import { Clock, Effect, Equal, Result } from "effect"
import type { Input } from "../../domain/input.ts"
import { readOutput } from "../../prompt/output.ts"
import type { Outcome } from "../../runner/contract.ts"
import type { Ending } from "../work.ts"
import type { Core } from "./core.ts"

/** Clocks differ, and a limit that is asked about too early only says no again. */
const RESET_MARGIN_MILLIS = 1000

export interface Answerable {
  readonly outputSchema: Input["outputSchema"]
  /** The main agent's last message. */
  readonly text: string
}

/** A source was switched on after this turn began. If an input is queued, its turn will have the source instead. */
const missedSource = ({ journal: { session, work }, agent }: Core): boolean => {
  const isForInput = work.phase._tag === "Working" && work.phase.job.inputIds.length > 0
  const had = agent.lastConfig()?.tuning.toolServers ?? session.sources
  return isForInput && work.queue.length === 0 && session.sources.some((name) => !had.includes(name))
}

export const endingOf: (core: Core, outcome: Outcome, run: Answerable) => Effect.Effect<Ending> = Effect.fnUntraced(
  function* (core, outcome, { outputSchema, text }) {
    const { journal, agent } = core
    if (outcome.status === "completed" && outputSchema !== undefined) {
      const output = yield* Effect.result(readOutput(outputSchema, text))
      if (Result.isSuccess(output)) return { outcome, output: output.success }
      const message = `The answer does not match the output schema. ${output.failure}`
      return {
        outcome: { status: "failed", error: { kind: "runtime", code: "invalid_output", message } },
        retry: "invalid_output",
      }
    }
    if (outcome.status === "completed" && missedSource(core)) return { outcome, retry: "sources_changed" }
    if (outcome.status !== "failed") return { outcome }
    const { code, resetsAt } = outcome.error
    if (code === "resume_failed") return { outcome, retry: "resume_failed" }
    if (code === "usage_limit" && resetsAt !== undefined && journal.session.continueAfterLimit) {
      return {
        outcome,
        retry: "usage_limit",
        until: Math.max(resetsAt, yield* Clock.currentTimeMillis) + RESET_MARGIN_MILLIS,
      }
    }
    if (code !== "invalid_credential" && code !== "not_logged_in") return { outcome }
    const now = yield* Effect.orElseSucceed(agent.config, agent.lastConfig)
    return Equal.equals(now?.credential, agent.lastConfig()?.credential)
      ? { outcome }
      : { outcome, retry: "credential_changed" }
  },
)
