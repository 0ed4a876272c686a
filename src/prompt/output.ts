/** Structured output: an input's JSON Schema, and the value that the agent's last message gives for it. */
import { Effect, Result, Schema } from "effect"
import { InvalidRequest } from "../domain/errors.ts"
import { shorten } from "../domain/text.ts"
import { withTimeLimit } from "./time-limit.ts"

const MAX_COMPLAINT = 4000
const FENCED = /^[ \t]*```[^\n]*\n([^]*?)^[ \t]*```/gm

const anySchema = { $ref: "#" }
const typeName = { enum: ["null", "boolean", "object", "array", "number", "integer", "string"] }
const regex = { type: "string", format: "regex" }
const each = (keywords: string, schema: Schema.Json) =>
  Object.fromEntries(keywords.split(" ").map((keyword) => [keyword, schema]))

/** What drafts 7 to 2020-12 agree on. The validator takes any object for a schema, and would ignore these mistakes. */
const META_SCHEMA: Schema.JsonObject = {
  type: ["object", "boolean"],
  properties: {
    type: { if: { type: "array" }, else: typeName, items: typeName },
    items: { if: { type: "array" }, else: anySchema, items: anySchema },
    enum: { type: "array", minItems: 1 },
    required: { type: "array", items: { type: "string" } },
    pattern: regex,
    patternProperties: { type: "object", propertyNames: regex, additionalProperties: anySchema },
    ...each("properties $defs definitions", { type: "object", additionalProperties: anySchema }),
    ...each("allOf anyOf oneOf prefixItems", { type: "array", minItems: 1, items: anySchema }),
    ...each("additionalProperties propertyNames contains not if then else", anySchema),
    ...each("minimum maximum multipleOf", { type: "number" }),
    ...each("minLength maxLength minItems maxItems minProperties maxProperties", { type: "integer", minimum: 0 }),
  },
}

const library = Effect.promise(() => import("@cfworker/json-schema"))

/** A caller's `pattern` can take exponential time. */
const bounded = <A>(work: () => A): Effect.Effect<A, string> =>
  Effect.try({
    try: () => withTimeLimit(work),
    catch: (error) => `The schema could not be applied. ${String(error).split("\n", 1).join()}`,
  })

/** Where `value` departs from `schema`. The library writes to a schema, so it gets a copy. */
const faults = Effect.fnUntraced(function* (schema: Schema.JsonObject, value: unknown) {
  const { Validator } = yield* library
  const { errors } = yield* bounded(() =>
    new Validator(structuredClone(schema), { shortCircuit: false }).validate(value),
  )
  // The library also reports each enclosing object, which adds nothing.
  return errors
    .filter(({ keywordLocation }, index) => !errors[index + 1]?.keywordLocation.startsWith(`${keywordLocation}/`))
    .map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`)
})

const validate = Effect.fnUntraced(function* (schema: Schema.JsonObject, value: unknown) {
  const found = yield* faults(schema, value)
  return found.length === 0 ? value : yield* Effect.fail(shorten(found.join("\n"), MAX_COMPLAINT))
})

/** Refuses a schema that is malformed, or that refers to what it does not hold, before a turn is spent on it. */
export const checkOutputSchema: (schema: Schema.JsonObject) => Effect.Effect<void, InvalidRequest> = Effect.fnUntraced(
  function* (schema) {
    yield* validate(META_SCHEMA, schema)
    const { dereference } = yield* library
    const parts = yield* bounded(() => dereference(structuredClone(schema)))
    for (const part of Object.values(parts))
      if (typeof part === "object" && part.$ref && !(String(part.__absolute_ref__) in parts))
        yield* Effect.fail(`"$ref": ${JSON.stringify(part.$ref)} points to nothing in the schema.`)
    // A `$ref` that leads straight back to itself overflows the stack on any value.
    yield* faults(schema, null)
  },
  Effect.mapError(
    (why) => new InvalidRequest({ code: "invalid_output_schema", message: `outputSchema is not usable. ${why}` }),
  ),
)

export const describeOutput = (schema: Schema.JsonObject): string =>
  "Do all the work in this turn, with any sub-agents in the foreground. " +
  "Then end with a message that is one JSON value and nothing else. " +
  // As an escape, `<` stays the same JSON when it is put in hidden context.
  `It must match this JSON Schema:\n${JSON.stringify(schema).replaceAll("<", "\\u003c")}`

const parseJson = Schema.decodeUnknownResult(Schema.fromJsonString(Schema.Unknown))

/** Models put JSON in a code block, or after a sentence, even when told not to. */
const candidates = (text: string): ReadonlyArray<string> => [
  text,
  ...Array.from(text.matchAll(FENCED), ([, code = ""]) => code).toReversed(),
  text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1),
]

/** The validated JSON value in `text`, or what is wrong with it, in words for the model. */
export const readOutput = (schema: Schema.JsonObject, text: string): Effect.Effect<unknown, string> => {
  const parsed = candidates(text)
    .map((candidate) => parseJson(candidate))
    .find(Result.isSuccess)
  return parsed ? validate(schema, parsed.success) : Effect.fail("The message holds no valid JSON value.")
}
