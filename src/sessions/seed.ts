/** The conversation so far as hidden context, for an agent that does not know it. */
import { Effect } from "effect"
import type { StoreError } from "../domain/errors.ts"
import { shorten } from "../domain/text.ts"
import { Feed } from "../store/feed.ts"
import type { Revisable } from "./revise.ts"

export type SeedServices = Feed

/** Leaves out the inputs that are about to be sent, and those still queued. */
export const seedFromLog: (
  record: Revisable,
  sending: ReadonlyArray<string>,
) => Effect.Effect<string | undefined, StoreError, SeedServices> = Effect.fnUntraced(function* ({ session }, sending) {
  const events = yield* (yield* Feed).select(session.id, 0, ["input.accepted", "input.delivered", "message.completed"])
  const texts = new Map(
    events.flatMap((event) => (event.type === "input.accepted" ? [[event.inputId, event.text]] : [])),
  )
  const lines = events.flatMap((event) => {
    if (event.type === "input.delivered")
      return sending.includes(event.inputId) ? [] : `User: ${texts.get(event.inputId)}`
    const isAnswer = event.type === "message.completed" && event.channel === "assistant" && !event.parentToolCallId
    return isAnswer ? `Assistant: ${event.text}` : []
  })
  const recent = lines.slice(-24).map((line) => shorten(line, 1200))
  return recent.length === 0 ? undefined : `The conversation so far:\n\n${recent.join("\n\n")}`
})
