/** Answers a session's approvals, one at a time, oldest first. */
import { Effect } from "effect"
import type { Answer } from "../../domain/approval.ts"
import type { EventOf } from "../../domain/events.ts"
import { call, type Daemon } from "../daemon/daemon.ts"
import { red } from "../terminal/style.ts"
import type { View } from "./view.ts"

export type Pending = EventOf<"approval.requested">

export const nextApproval = (view: View): Effect.Effect<Pending> => view.until(({ approvals }) => approvals[0])

/** Gives up on `decide` when somebody else answers first, or the approval is withdrawn. */
export const settle = <E, R>(
  view: View,
  { approvalId }: Pending,
  decide: Effect.Effect<Answer, E, R>,
): Effect.Effect<void, E, R | Daemon> => {
  const settled = view.until(({ approvals }) => approvals.every((open) => open.approvalId !== approvalId) || undefined)
  const answered = Effect.flatMap(decide, (answer) =>
    call(({ approvals }) => approvals.answer(approvalId, answer)).pipe(
      Effect.andThen(settled),
      Effect.catch(({ message }) => view.note(red(message))),
    ),
  )
  return Effect.asVoid(Effect.raceFirst(answered, settled))
}
