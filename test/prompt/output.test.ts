import { assert, it } from "@effect/vitest"
import { Effect, type Schema } from "effect"
import { checkOutputSchema, readOutput } from "../../src/prompt/output.ts"

const schema = Object.freeze({
  type: "object",
  properties: { n: { $ref: "#/$defs/count" }, tags: { type: "array", items: { type: "string" } } },
  required: ["n"],
  $defs: { count: { type: "integer" } },
})

it.effect.each([
  '{"n":1}',
  '\n {"n": 1} \r\n',
  '```json\n{"n":1}\n```',
  'For {a}:\r\n```JSON\r\n{"n":1}\r\n```\r\nDone.',
  'First:\n```\n{"n":0}\n```\nCorrected:\n```\n{"n":1}\n```\nRun:\n```sh\nls\n```',
  'Here it is: {"n":1}.',
])("finds the value in %j", (text) =>
  Effect.map(readOutput(schema, text), (value) => assert.deepStrictEqual(value, { n: 1 })),
)

it.effect("a value may be null or false", () =>
  Effect.gen(function* () {
    assert.strictEqual(yield* readOutput({ type: "null" }, "null"), null)
    assert.strictEqual(yield* readOutput({ type: "boolean" }, "false"), false)
  }),
)

it.effect("says where a value is wrong", () =>
  Effect.gen(function* () {
    assert.strictEqual(yield* Effect.flip(readOutput(schema, "I could not.")), "The message holds no valid JSON value.")
    assert.deepStrictEqual((yield* Effect.flip(readOutput(schema, '{"n":"1","tags":["a",2]}'))).split("\n"), [
      '#/n: Instance type "string" is invalid. Expected "integer".',
      '#/tags/1: Instance type "number" is invalid. Expected "string".',
    ])
  }),
)

it.effect("a pattern that would run for ever is stopped", () =>
  Effect.gen(function* () {
    const why = yield* Effect.flip(readOutput({ pattern: "^(a+)+$" }, `"${"a".repeat(60)}!"`))
    assert.match(why, /could not be applied.*timed out/)
  }),
)

it.effect.each<Schema.JsonObject>([
  schema,
  {},
  { $schema: "http://json-schema.org/draft-07/schema#", items: [{ type: ["string", "null"] }], definitions: {} },
  { properties: { type: { enum: [1] }, id: {}, required: true, child: { $ref: "#" } }, additionalProperties: false },
  { type: "string", format: "colour" },
])("accepts the schema %j", checkOutputSchema)

it.effect.each<[Schema.JsonObject, RegExp]>([
  [{ type: "strng" }, /#\/type/],
  [{ properties: { a: "string" } }, /#\/properties\/a/],
  [{ properties: { a: { required: true } } }, /#\/properties\/a\/required/],
  [{ items: { pattern: "(" } }, /#\/items\/pattern/],
  [{ properties: { a: { $ref: "#/$defs/gone" } } }, /points to nothing/],
  [{ $ref: "https://example.com/schema.json" }, /points to nothing/],
  [{ $ref: "#" }, /could not be applied/],
])("refuses the schema %j", ([bad, why]) =>
  Effect.map(Effect.flip(checkOutputSchema(bad)), ({ code, message }) => {
    assert.strictEqual(code, "invalid_output_schema")
    assert.match(message, why)
  }),
)
