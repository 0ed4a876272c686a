import { Effect, Redacted, Schema, SchemaGetter, SchemaIssue } from "effect"
import { Secrets } from "../connections/secrets.ts"
import type { StoreError } from "../domain/errors.ts"

const asIssue = Effect.mapError(({ message }: StoreError) => new SchemaIssue.InvalidValue({ message }))

/** The schema of a column that holds a value as encrypted JSON. */
export const sealedJson = <A, I>(value: Schema.Codec<A, I>): Effect.Effect<Schema.Codec<A, string>, never, Secrets> =>
  Secrets.useSync(({ seal, open }) =>
    Schema.String.pipe(
      Schema.decodeTo(Schema.fromJsonString(value), {
        decode: SchemaGetter.transformEffect((sealed) => asIssue(Effect.map(open(sealed), Redacted.value))),
        encode: SchemaGetter.transformEffect((json) => asIssue(seal(Redacted.make(json)))),
      }),
    ),
  )
