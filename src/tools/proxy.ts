/** A call to the pool in a session's name. What the source reports on the way becomes notices. */
import { Clock, Effect } from "effect"
import { notice } from "../domain/events.ts"
import { shorten } from "../domain/text.ts"
import type { ToolResult } from "../domain/tool.ts"
import type { Progress } from "../sources/link.ts"
import { Pool, type PoolCall } from "../sources/pool.ts"
import { Caller } from "./caller.ts"

/** Each notice is stored, and a server may report a thousand times a second. */
const MILLIS_BETWEEN_NOTICES = 1000
const NOTICE_LENGTH = 300

export const callSource: (
  source: PoolCall["source"],
  tool: string,
  input: unknown,
) => Effect.Effect<ToolResult, never, Pool | Caller> = Effect.fnUntraced(function* (source, tool, input) {
  const { session, emit } = yield* Caller
  let quietUntil = 0
  const onProgress = Effect.fnUntraced(function* ({ progress, total, message }: Progress) {
    const now = yield* Clock.currentTimeMillis
    if (now < quietUntil) return
    quietUntil = now + MILLIS_BETWEEN_NOTICES
    const text = `${tool}: ${progress}${total === undefined ? "" : ` of ${total}`}${message ? `, ${message}` : ""}`
    yield* emit(notice("info", "tool_progress", shorten(text, NOTICE_LENGTH)))
  })
  return yield* (yield* Pool).call({ sessionId: session.id, source, tool, input, onProgress })
})
