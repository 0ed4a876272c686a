/** What the commands have in common: how they reach Eyrie, and how they take shortened ids. */
import { Effect, Layer } from "effect"
import { Command } from "effect/cli"
import type { Session } from "../domain/session.ts"
import type { Reach } from "./daemon/connect.ts"
import { call, Daemon } from "./daemon/daemon.ts"
import { misused, type Stop } from "./exit.ts"
import { type Failure, lazily, type Services } from "./outcome.ts"
import { stderr } from "./terminal/output.ts"

export const daemon = (reach: Reach = {}): Layer.Layer<Daemon, Failure, Services> =>
  Layer.effect(
    Daemon,
    lazily(
      () => import("./daemon/connect.ts"),
      ({ connect }) => connect(reach),
    ),
  )

/** A command that is a client of Eyrie. */
export const action = <const Name extends string, const Config extends Command.Command.Config, E, R>(
  name: Name,
  description: string,
  config: Config,
  handler: (input: Command.Command.Config.Infer<Config>) => Effect.Effect<void, E, R>,
  reach?: Reach,
) => Command.make(name, config, handler).pipe(Command.withDescription(description), Command.provide(daemon(reach)))

export const examples = (...pairs: ReadonlyArray<readonly [command: string, description: string]>) =>
  Command.withExamples(pairs.map(([command, description]) => ({ command, description })))

/** A confirmation goes to stderr, which leaves stdout to what a script would read. */
export const done = (message: string): Effect.Effect<void> => stderr.line(message)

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
