/** A line for each run's start and end. Prompts, answers and tool calls are never logged. */
import { Effect } from "effect"
import { type Observer, secondsUntil } from "./observer.ts"

export const logRun: Observer = (event, run) => {
  const { sessionId, runId } = event
  if (event.type === "run.started") {
    return Effect.annotateLogs(Effect.logInfo("A run started"), { sessionId, runId, origin: event.origin })
  }
  if (event.type !== "run.completed") return Effect.void
  const { status, reason, error } = event
  return Effect.annotateLogs(
    error ? Effect.logWarning(`A run failed. ${error.message}`) : Effect.logInfo("A run ended"),
    {
      sessionId,
      runId,
      status,
      ...(reason && { reason }),
      ...(error && { code: error.code }),
      ...(run.startedAt && { seconds: secondsUntil(run, event.at), costUsd: run.usage.costUsd }),
    },
  )
}
