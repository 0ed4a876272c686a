/** A new session that knows its parent's conversation up to one message. */
import { Effect } from "effect"
import { AgentError, type RequestError } from "../domain/errors.ts"
import type { ForkRequest, Session } from "../domain/session.ts"
import type { CreateServices } from "./create.ts"

export type ForkServices = CreateServices

export const forkSession = (_id: string, _request: ForkRequest): Effect.Effect<Session, RequestError, ForkServices> =>
  Effect.fail(new AgentError({ kind: "unsupported", code: "fork_unsupported", message: "Sessions cannot be forked." }))
