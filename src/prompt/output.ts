/** Structured output: an input's JSON Schema, and the value that the agent's last message gives for it. */
import { Effect, type Schema } from "effect"

export const describeOutput = (schema: Schema.JsonObject): string =>
  `End this turn with a message that is one JSON value and nothing else. It must match this JSON Schema:\n${JSON.stringify(schema)}`

/** The validated JSON value in `text`, or what is wrong with it, in words for the model. */
export const readOutput: (schema: Schema.JsonObject, text: string) => Effect.Effect<unknown, string> =
  Effect.fnUntraced(function* (schema, text) {
    const value = yield* Effect.try({ try: (): unknown => JSON.parse(text), catch: () => "The message is not JSON." })
    const { Validator } = yield* Effect.promise(() => import("@cfworker/json-schema"))
    const { valid, errors } = new Validator(structuredClone(schema), "2020-12").validate(value)
    return valid ? value : yield* Effect.fail(errors.map(({ error }) => error).join("\n"))
  })
