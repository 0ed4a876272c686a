/** A timer for the protocol step, which has none: how long it waits for what an agent may or may not send. */
import { Effect, Queue, Stream } from "effect"
import type { Output, SideChannel } from "../../runner/protocol.ts"
import { reply } from "../steps.ts"
import type { Overdue } from "./wire.ts"

const PATIENCE = "2 seconds"
const AWAIT = "await "

/** Comes back as the line `{ overdue: what }`. */
export const waitFor = (what: string): Output => reply(AWAIT + what, {})

export const withTimer = <Line>(side: SideChannel<Line>): Effect.Effect<SideChannel<Line | Overdue>> =>
  Effect.map(Queue.unbounded<string>(), (awaited) => ({
    lines: Stream.fromQueue(awaited).pipe(
      Stream.mapEffect((overdue) => Effect.delay(Effect.succeed({ overdue }), PATIENCE), { concurrency: "unbounded" }),
      Stream.merge(side.lines),
    ),
    reply: (requestId, result) =>
      requestId.startsWith(AWAIT)
        ? void Queue.offerUnsafe(awaited, requestId.slice(AWAIT.length))
        : side.reply(requestId, result),
  }))
