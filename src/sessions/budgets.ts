/** A budget covers a session and all that it spawned, so a session is also held to the budgets of its ancestors. */
import { Effect, Schema } from "effect"
import type { Answer, Approval } from "../domain/approval.ts"
import { InvalidRequest, type StoreError } from "../domain/errors.ts"
import { newId } from "../domain/ids.ts"
import { Budget, type Session } from "../domain/session.ts"
import { addUsage, totalTokens } from "../domain/usage-sums.ts"
import type { Usage } from "../domain/usage.ts"
import { Records } from "../store/records.ts"
import type { Question } from "./work.ts"

/** The `input` of a budget approval. */
const Overrun = Schema.Struct({
  sessionId: Schema.String,
  budget: Budget,
  spent: Schema.Struct({ costUsd: Schema.Finite, tokens: Schema.Finite }),
})
type Overrun = typeof Overrun.Type

const isSpent = ({ budget, spent }: Overrun): boolean =>
  spent.costUsd >= (budget.maxCostUsd ?? Infinity) || spent.tokens >= (budget.maxTokens ?? Infinity)

const overrunOf = (sessionId: string, budget: Budget, usage: Usage): Overrun => ({
  sessionId,
  budget,
  spent: { costUsd: usage.costUsd, tokens: totalTokens(usage) },
})

const questionOf = (overrun: Overrun): Question => {
  const { budget, spent } = overrun
  const parts = [
    ...(budget.maxCostUsd === undefined ? [] : [`$${spent.costUsd.toFixed(4)} of $${budget.maxCostUsd}`]),
    ...(budget.maxTokens === undefined ? [] : [`${spent.tokens} of ${budget.maxTokens} tokens`]),
  ]
  return {
    approvalId: newId("apr"),
    kind: "budget",
    summary: `The budget is spent: ${parts.join(", ")}.`,
    input: overrun,
  }
}

/** What to ask a person, if a budget that holds for the session is spent. Costs nothing where there is none. */
export const budgetQuestion: (session: Session) => Effect.Effect<Question | undefined, StoreError, Records> =
  Effect.fnUntraced(function* (session) {
    if (session.budget === undefined && session.parentId === undefined) return undefined
    const records = yield* Records
    if (session.budget !== undefined) {
      const others = (yield* records.family(session.id)).filter(({ id }) => id !== session.id)
      const usage = others.reduce((sum, member) => addUsage(sum, member.usage), session.usage)
      const overrun = overrunOf(session.id, session.budget, usage)
      if (isSpent(overrun)) return questionOf(overrun)
    }
    if (session.parentId === undefined) return undefined
    return yield* records.get(session.parentId).pipe(
      Effect.flatMap((parent) => budgetQuestion(parent.session)),
      Effect.catchTag("NotFound", () => Effect.succeed(undefined)),
    )
  })

/** The budget that an `allow` sets: the one in the answer, or else as much again on top of what is spent. */
export const raisedBudget: (
  approval: Approval,
  answer: Answer,
) => Effect.Effect<{ readonly sessionId: string; readonly budget: Budget }, InvalidRequest> = Effect.fnUntraced(
  function* (approval, answer) {
    const { sessionId, budget, spent } = yield* Effect.orDie(Schema.decodeUnknownEffect(Overrun)(approval.input))
    const asked = answer.input ?? {
      ...(budget.maxCostUsd && { maxCostUsd: spent.costUsd + budget.maxCostUsd }),
      ...(budget.maxTokens && { maxTokens: spent.tokens + budget.maxTokens }),
    }
    const invalid = (why: string) => new InvalidRequest({ code: "invalid_budget", message: `The new budget ${why}` })
    const raised = yield* Schema.decodeUnknownEffect(Budget, { onExcessProperty: "error" })(asked).pipe(
      Effect.mapBoth({
        onSuccess: (given) => ({ ...budget, ...given }),
        onFailure: (error) => invalid(`is not valid: ${error.message}`),
      }),
    )
    return isSpent({ sessionId, budget: raised, spent })
      ? yield* invalid("is spent already.")
      : { sessionId, budget: raised }
  },
)
