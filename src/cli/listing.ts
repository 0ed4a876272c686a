/** Prints a list as a table for people, or as a JSON array for programs. */
import { Clock, Effect, Stream } from "effect"
import type { Command } from "effect/cli"
import type { Stop } from "./exit.ts"
import { on, whole } from "./flags.ts"
import { table } from "./terminal/layout.ts"
import { printJson, stderr, stdout } from "./terminal/output.ts"
import { bold, dim } from "./terminal/style.ts"

export interface Listing<Item> {
  readonly json: boolean
  readonly none: string
  readonly columns: Readonly<Record<string, (item: Item, now: number) => string | undefined>>
}

export const printList = Effect.fnUntraced(function* <Item, R>(
  list: Effect.Effect<ReadonlyArray<Item>, Stop, R>,
  { json, none, columns }: Listing<NoInfer<Item>>,
): Effect.fn.Return<void, Stop, R> {
  const items = yield* list
  if (json) return yield* printJson(items)
  if (items.length === 0) return yield* stderr.line(dim(none))
  const now = yield* Clock.currentTimeMillis
  const headers = Object.keys(columns).map((header) => bold(header.toUpperCase()))
  const rows = items.map((item) => Object.values(columns).map((cell) => cell(item, now) || "-"))
  yield* stdout.line(table([headers, ...rows], stdout.canDraw ? process.stdout.columns : Infinity))
})

const DEFAULT_LIMIT = 50

export const limitFlags = {
  limit: whole("limit", `At most this many: ${DEFAULT_LIMIT} by default`),
  all: on("all", "No limit"),
}

/** For a list that may be long. Only the pages that are shown are fetched. */
export const printPages = Effect.fnUntraced(function* <Item, R>(
  list: Stream.Stream<Item, Stop, R>,
  options: Listing<NoInfer<Item>> & Command.Command.Config.Infer<typeof limitFlags>,
): Effect.fn.Return<void, Stop, R> {
  const { all, limit = all ? Infinity : DEFAULT_LIMIT } = options
  const found = yield* Stream.runCollect(Stream.take(list, limit + 1))
  yield* printList(Effect.succeed(found.slice(0, limit)), options)
  if (found.length > limit) yield* stderr.line(dim("There are more. Pass --all to see them."))
})
