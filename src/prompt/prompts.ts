/** From a caller's request to what the agent reads: checked when it is accepted, put together when it is delivered. */
import { Context, DateTime, Effect, Layer } from "effect"
import { AgentError, InvalidRequest, type RequestError, TooLarge } from "../domain/errors.ts"
import { newId } from "../domain/ids.ts"
import type { Input, InputRequest } from "../domain/input.ts"
import type { Capabilities } from "../domain/provider.ts"
import type { Session } from "../domain/session.ts"
import { Settings } from "../domain/settings.ts"
import type { ContentBlock, Prompt } from "../runner/contract.ts"
import { describeMoment, describeSetting } from "./context.ts"
import { hidden } from "./hidden.ts"
import { describeOutput } from "./output.ts"

export interface AcceptContext {
  readonly capabilities: Capabilities
  readonly knownSources: ReadonlyArray<string>
}

export interface ComposeContext {
  readonly capabilities: Capabilities
  /** Hidden texts to put first, such as the history of a recovered session. */
  readonly before: ReadonlyArray<string>
  readonly sourceState?: string | undefined
}

export interface Accepted {
  readonly input: Input
  /** The sources that the input's mentions and skills switch on. */
  readonly sources: ReadonlyArray<string>
}

const hiddenBlock = (text: string): ContentBlock => ({ type: "text", text: hidden(text) })

export class Prompts extends Context.Service<
  Prompts,
  {
    /** Checks all of a request, and only then stores its attachments. */
    readonly accept: (
      session: Session,
      request: InputRequest,
      context: AcceptContext,
    ) => Effect.Effect<Accepted, RequestError>
    readonly compose: (session: Session, input: Input, context: ComposeContext) => Effect.Effect<Prompt, RequestError>
    /** For the system prompt: the same bytes for the same settings. */
    readonly stableContext: (session: Session) => Effect.Effect<string>
  }
>()("eyrie/Prompts") {
  static readonly layer: Layer.Layer<Prompts, never, Settings> = Layer.effect(
    Prompts,
    Effect.gen(function* () {
      const { limits } = yield* Settings
      const accept = Effect.fnUntraced(function* (_: Session, request: InputRequest, context: AcceptContext) {
        const { command, args, outputSchema, delivery = "queue" } = request
        const text = command === undefined ? (request.text ?? "") : `/${command} ${args ?? ""}`.trimEnd()
        if (command !== undefined && request.text !== undefined)
          return yield* new InvalidRequest({ code: "invalid_input", message: "Send text or a command, not both." })
        if (command !== undefined && context.capabilities.commands === "none")
          return yield* new AgentError({
            kind: "unsupported",
            code: "commands_unsupported",
            message: "This agent has no slash commands.",
          })
        if (!/\S/.test(text))
          return yield* new InvalidRequest({ code: "empty_prompt", message: "The prompt is empty." })
        if (Buffer.byteLength(text) > limits.promptBytes)
          return yield* new TooLarge({
            code: "prompt_too_large",
            message: `The prompt is over ${limits.promptBytes} bytes.`,
          })
        const input: Input = {
          inputId: newId("inp"),
          text,
          delivery,
          ...(outputSchema && { outputSchema }),
          ...(command !== undefined && { command, args: args ?? "" }),
        }
        return { input, sources: [] }
      })

      const compose = Effect.fnUntraced(function* (session: Session, input: Input, context: ComposeContext) {
        if (input.command !== undefined) return { command: input.command, args: input.args ?? "" }
        const content: ReadonlyArray<ContentBlock> = [
          ...context.before.map(hiddenBlock),
          { type: "text", text: input.text },
          ...(input.outputSchema ? [hiddenBlock(describeOutput(input.outputSchema))] : []),
          hiddenBlock(describeMoment(session, yield* DateTime.now, context.sourceState)),
        ]
        return { content }
      })

      return { accept, compose, stableContext: (session) => Effect.succeed(describeSetting(session)) }
    }),
  )
}
