/** How a tool's handler reaches the session that called it. It is provided for one call, so no handler outlives that. */
import { Context, type Effect } from "effect"
import type { Answer, ApprovalRequest } from "../domain/approval.ts"
import type { Draft } from "../domain/events.ts"
import type { Session } from "../domain/session.ts"

export class Caller extends Context.Service<
  Caller,
  {
    /** As it was when the call began. */
    readonly session: Session
    /** Raises an approval and waits for it. An `unattended` session gets a denial at once. */
    readonly ask: (request: ApprovalRequest) => Effect.Effect<Answer | { readonly decision: "withdrawn" }>
    readonly emit: (event: Draft<"notice" | "plan.updated">) => Effect.Effect<void>
  }
>()("eyrie/Caller") {}
