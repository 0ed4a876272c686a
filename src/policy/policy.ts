/** The one policy for every tool call of every agent. It gathers the facts, has them judged, and fails closed. */
import { resolve } from "node:path"
import { Cause, Context, Effect, type FileSystem, Layer, Result } from "effect"
import { captureServices } from "../domain/capture.ts"
import type { InvalidRequest } from "../domain/errors.ts"
import type { Judgement } from "../domain/policy.ts"
import type { Rules } from "../domain/session.ts"
import { Settings } from "../domain/settings.ts"
import type { ToolCall } from "../domain/tool.ts"
import { Blobs } from "../store/blobs.ts"
import { type Objection, ToolChecks, type ToolOutcome } from "./checks.ts"
import { assess, decide } from "./decide.ts"
import { tamedFolders } from "./git-trust.ts"
import { Grants } from "./grants.ts"
import { guardImage } from "./image-guard.ts"
import { placesOf, type Subject } from "./places.ts"
import { bindRule, parseRule } from "./rules.ts"
import { surveyCall } from "./survey.ts"

/** Less than an agent waits for its hook, so that the model learns why. */
const TIME_LIMIT = "20 seconds"

const parseRules = (texts: ReadonlyArray<string> = []) => Effect.fromResult(Result.all(texts.map(parseRule)))

const checkRules = ({ allow = [], deny = [] }: Rules) => Effect.asVoid(parseRules([...allow, ...deny]))

const blocked = (reason: string): Judgement => ({ decision: "block", reason, rules: [], mayWrite: false })

const failed = (cause: Cause.Cause<unknown>) => {
  const error = Cause.squash(cause)
  const message = Cause.isTimeoutError(error) ? "It took too long." : error instanceof Error ? error.message : error
  return Effect.as(
    Effect.logWarning("A tool call could not be judged", cause),
    blocked(`Blocked, because the policy could not judge the call. ${String(message)}`),
  )
}

/** The stricter of the policy's word and a check's. */
const tighten = (judgement: Judgement, objection: Objection): Judgement => {
  if (judgement.decision === "block") return judgement
  const { decision, reason } = objection
  if (decision !== "modify") return { ...judgement, decision, reason, rules: [] }
  return { ...judgement, ...(judgement.decision === "ask" ? {} : { decision, reason }), input: objection.input }
}

/** Says what the same tool would do with another input, which only its provider or its host knows. */
export type Redescribe = (input: unknown) => Effect.Effect<ToolCall>

export interface Ruling extends Judgement {
  /** The call as the checks left it, if they changed it. */
  readonly changed?: ToolCall
}

export class Policy extends Context.Service<
  Policy,
  {
    /** Runs nothing, and never fails: whatever goes wrong blocks the call. Without `redescribe`, so does a check's change. */
    readonly judge: (subject: Subject, call: ToolCall, redescribe?: Redescribe) => Effect.Effect<Ruling>
    readonly checkRules: (rules: Rules) => Effect.Effect<void, InvalidRequest>
    /** Tells the embedding program's checks how a call ended. */
    readonly after: (subject: Subject, call: ToolCall, outcome: ToolOutcome) => Effect.Effect<void>
  }
>()("eyrie/Policy") {
  static readonly layer: Layer.Layer<Policy, InvalidRequest, Settings | Grants | Blobs | FileSystem.FileSystem> =
    Layer.effect(
      Policy,
      Effect.gen(function* () {
        const withServices = yield* captureServices<Settings | Blobs | FileSystem.FileSystem>()
        const settings = yield* Settings
        const grants = yield* Grants
        const blobs = yield* Blobs
        const checks = yield* ToolChecks
        const alwaysAllow = yield* parseRules(settings.config.rules?.allow)
        const alwaysDeny = yield* parseRules(settings.config.rules?.deny)

        const byRules = Effect.fnUntraced(function* (subject: Subject, call: ToolCall) {
          const { mode } = subject
          const named = call.action.kind === "source" ? (call.action.files?.folder ?? []) : []
          const places = placesOf(
            { ...subject, additionalDirectories: subject.additionalDirectories.concat(named) },
            settings,
            subject.id && blobs.folder(subject.id),
          )
          const deny = [...alwaysDeny, ...(yield* parseRules(subject.rules.deny))].map((rule) =>
            bindRule(rule, places, "deny"),
          )
          const accesses = surveyCall(call, resolve(subject.cwd, call.cwd ?? "."), {
            home: settings.home,
            thorough: deny.some(({ kind }) => kind === "read"),
            gitIsTame: subject.trustWorkspace ? () => true : tamedFolders(places.cwd),
          })
          const facts = { mode, places, deny, call, accesses }
          const assessed = assess(facts)
          if ("decision" in assessed) return assessed

          // What somebody once approved for another task does not loosen a session that was asked to be safe.
          const granted = mode === "safe" ? [] : (yield* grants.heldBy(subject)).map(({ rule }) => rule)
          const own = yield* parseRules([...(subject.rules.allow ?? []), ...granted])
          const allow = [...alwaysAllow, ...own].map((rule) => bindRule(rule, places, "allow"))
          return decide(facts, assessed, allow)
        })

        const judge = Effect.fnUntraced(
          function* (subject: Subject, asked: ToolCall, redescribe?: Redescribe) {
            let call = asked
            const objections: Array<Objection> = []
            for (const { before } of checks) {
              const objection = before && (yield* before(call, subject))
              if (objection?.decision === "block") return blocked(objection.reason)
              if (objection?.decision === "modify") {
                if (!redescribe) return blocked(`${objection.reason} This call cannot be changed, so it is blocked.`)
                call = { ...call, ...(yield* redescribe(objection.input)) }
              }
              if (objection) objections.push(objection)
            }
            const judgement = objections.reduce(tighten, yield* byRules(subject, call))
            return { ...(yield* guardImage(subject, call, judgement)), ...(call !== asked && { changed: call }) }
          },
          withServices,
          Effect.timeout(TIME_LIMIT),
          Effect.catchCause(failed),
        )

        const after = (subject: Subject, call: ToolCall, outcome: ToolOutcome) =>
          Effect.forEach(
            checks,
            (check) =>
              Effect.suspend(() => check.after?.(call, outcome, subject) ?? Effect.void).pipe(
                Effect.timeout(TIME_LIMIT),
                Effect.catchCause((cause) => Effect.logWarning("A check after a tool call failed", cause)),
              ),
            { discard: true },
          )

        return { judge, checkRules, after }
      }),
    )
}
