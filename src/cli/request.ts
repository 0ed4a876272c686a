/** Puts the values of flags together as a request. */
import { Effect, Schema } from "effect"
import { misused, type Stop } from "./exit.ts"

type Given<Fields> = { [Name in keyof Fields]?: Exclude<Fields[Name], undefined> }

/** Without the fields that are `undefined`. */
export const given = <const Fields extends object>(fields: Fields): Given<Fields> =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Given<Fields>

/** For a group of flags that make up one field. */
export const anyGiven = <const Fields extends object>(fields: Fields): Given<Fields> | undefined =>
  Object.values(fields).some((value) => value !== undefined) ? given(fields) : undefined

/** Checks that flags, each of which is valid alone, make a request together. */
export const conform = <S extends Schema.Top>(
  schema: S,
  draft: object,
  what: string,
): Effect.Effect<S["Encoded"], Stop> =>
  Schema.decodeUnknownEffect(Schema.toEncoded(schema), { onExcessProperty: "error" })(draft).pipe(
    Effect.mapError(({ message }) => misused(`These flags do not make ${what}: ${message}`)),
  )
