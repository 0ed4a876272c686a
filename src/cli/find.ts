/** Finds what a shortened id stands for. */
import { Effect } from "effect"
import type { Session } from "../domain/session.ts"
import { call, type Daemon } from "./daemon/daemon.ts"
import { misused, type Stop } from "./exit.ts"

const withPrefix = (prefix: string, typed: string) => {
  const start = typed.trim().toLowerCase()
  return start.startsWith(`${prefix}_`) ? start : `${prefix}_${start}`
}

const PREFIXES = {
  session: "ses",
  "pending approval": "apr",
  "run with changes": "run",
  token: "tok",
  grant: "grt",
  webhook: "whk",
}

/** The one item whose id starts as typed, with or without its prefix. */
export const pick = <Item>(
  kind: keyof typeof PREFIXES,
  typed: string,
  items: ReadonlyArray<Item>,
  idOf: (item: Item) => string,
): Effect.Effect<Item, Stop> => {
  const start = withPrefix(PREFIXES[kind], typed)
  const found = start.endsWith("_") ? [] : items.filter((item) => idOf(item).startsWith(start))
  if (found.length > 1) return Effect.fail(misused(`"${typed}" could be ${found.map(idOf).join(" or ")}. Type more.`))
  return found[0] ? Effect.succeed(found[0]) : Effect.fail(misused(`There is no ${kind} "${typed}".`))
}

export const findSession = (typed: string): Effect.Effect<Session, Stop, Daemon> =>
  Effect.flatMap(
    call(({ sessions }) => sessions.list({ idPrefix: withPrefix(PREFIXES.session, typed), limit: 3 })),
    ({ items }) => pick("session", typed, items, ({ id }) => id),
  )

/** For a flag that may name a session. */
export const findSessionId = (typed: string | undefined): Effect.Effect<string | undefined, Stop, Daemon> =>
  typed === undefined ? Effect.undefined : Effect.map(findSession(typed), ({ id }) => id)
