/** Writing the event log. What all sessions have pending shares one commit, and readers hear of it only afterwards. */
import {
  Array as Arr,
  Cause,
  Clock,
  Context,
  Deferred,
  Duration,
  Effect,
  Exit,
  Layer,
  Metric,
  PubSub,
  Queue,
  Schedule,
  type Scope,
} from "effect"
import { SqlClient } from "effect/sql"
import type { StoreError } from "../domain/errors.ts"
import type { Event } from "../domain/events.ts"
import { durably } from "./durably.ts"
import type { Entry } from "./entry.ts"
import { storeError } from "./errors.ts"
import { postToOutbox } from "./outbox.ts"
import { project, type Write } from "./projections.ts"
import { EVERY_SESSION, Readers } from "./readers.ts"

/** `message.completed` repeats the whole text, so deltas are kept only for readers that are close behind. */
const DELTA_LIFE_MILLIS = 60_000
const ROWS_PER_STATEMENT = 64

export interface Commit {
  readonly sessionId: string
  readonly events: ReadonlyArray<Event>
  readonly keepRaw: boolean
  /** Run in the same transaction, before the events are added. */
  readonly before?: ReadonlyArray<Write>
  readonly after?: ReadonlyArray<Write>
  /** Waits for the disk, because a reply depends on it. */
  readonly durable?: boolean
}

interface Pending {
  readonly commit: Commit
  readonly entries: ReadonlyArray<Required<Entry>>
  readonly done: Deferred.Deferred<void, StoreError>
}

const encode = (event: Event, keepRaw: boolean): Required<Entry> => ({
  position: event.seq,
  json: JSON.stringify(keepRaw || event.raw === undefined ? event : { ...event, raw: undefined }),
  event,
})

const isDelta = ({ event }: Required<Entry>) => event.type === "message.delta"
const hasOnlyDeltas = ({ commit, entries }: Pending) =>
  !commit.before?.length && !commit.after?.length && entries.every(isDelta)

/** The events that a fork or an import starts with happened elsewhere. */
const newsIn = ({ events }: Commit): ReadonlyArray<Event> =>
  events[0]?.type === "session.created" ? [] : events.filter(({ type }) => type !== "message.delta")

const commitTime = Metric.mapInput(
  Metric.histogram("eyrie_commit_duration_seconds", {
    description: "Time of a transaction on the event log",
    boundaries: [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1],
  }),
  (took: Duration.Duration) => Duration.toSeconds(took),
)

const make = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  const readers = yield* Readers
  const queue = yield* Queue.unbounded<Pending>()
  const news = yield* PubSub.unbounded<ReadonlyArray<Event>>()

  const insertDeltas = (deltas: ReadonlyArray<Required<Entry>>): Write =>
    sql.unsafe(
      `INSERT INTO deltas (session_id, seq, json) VALUES (?, ?, ?)${", (?, ?, ?)".repeat(deltas.length - 1)}`,
      deltas.flatMap(({ event, json }) => [event.sessionId, event.seq, json]),
    )

  const insertEvent = ({ event, json }: Required<Entry>): Write =>
    sql`INSERT INTO events (session_id, seq, type, json) VALUES (${event.sessionId}, ${event.seq}, ${event.type}, ${json})`.pipe(
      Effect.andThen(project(sql, event)),
    )

  const write = (group: ReadonlyArray<Pending>): Write => {
    const deltas = Arr.chunksOf(
      group.flatMap(({ entries }) => entries.filter(isDelta)),
      ROWS_PER_STATEMENT,
    ).map(insertDeltas)
    // While agents stream, a group is one statement, which needs no transaction round it.
    if (deltas.length === 1 && deltas[0] && group.every(hasOnlyDeltas)) return deltas[0]
    const others = group.flatMap(({ commit, entries }) => [
      ...(commit.before ?? []),
      ...entries.filter((entry) => !isDelta(entry)).map(insertEvent),
      ...newsIn(commit).map((event) => postToOutbox(sql, event)),
      ...(commit.after ?? []),
    ])
    const all = Effect.all([...others, ...deltas], { discard: true })
    const isDurable = group.some(({ commit }) => commit.durable)
    return Effect.trackDuration(isDurable ? durably(sql, all) : sql.withTransaction(all), commitTime)
  }

  const publish = (pending: Pending): void => {
    if (pending.entries.length > 0) readers.publish(pending.commit.sessionId, pending.entries)
    if (!pending.entries.every(isDelta)) {
      readers.publish(EVERY_SESSION, "behind")
      PubSub.publishUnsafe(news, newsIn(pending.commit))
    }
    Deferred.doneUnsafe(pending.done, Exit.void)
  }

  /** If a group fails, each member is tried alone, so that one session's fault is not another's. */
  const commitAll = (group: ReadonlyArray<Pending>): Effect.Effect<unknown> =>
    Effect.matchCauseEffect(write(group), {
      onSuccess: () => Effect.sync(() => group.forEach(publish)),
      onFailure: (cause) =>
        Effect.forEach(group, (pending) =>
          group.length > 1 ? commitAll([pending]) : Deferred.fail(pending.done, storeError(Cause.squash(cause))),
        ),
    })

  const dropOldDeltas = Effect.gen(function* () {
    const cutoff = new Date((yield* Clock.currentTimeMillis) - DELTA_LIFE_MILLIS).toISOString()
    const due = yield* sql<{ readonly id: string; readonly seq: number }>`
      SELECT session_id AS id, max(seq) AS seq FROM ended_runs WHERE at < ${cutoff} GROUP BY session_id`
    for (const { id, seq } of due) {
      yield* sql`DELETE FROM deltas WHERE session_id = ${id} AND seq < ${seq}`
      yield* sql`DELETE FROM ended_runs WHERE session_id = ${id} AND seq <= ${seq}`
    }
  })

  yield* Effect.all(
    [
      // An idle writer commits at once. It then yields, and what arrives until its next turn shares one commit.
      Effect.forever(Effect.flatMap(Queue.takeAll(queue), commitAll)),
      Effect.repeat(Effect.ignore(dropOldDeltas), Schedule.spaced(DELTA_LIFE_MILLIS / 4)),
    ],
    { concurrency: 2 },
  ).pipe(Effect.withTracerEnabled(false), Effect.forkScoped)

  const append = (commit: Commit): Effect.Effect<void, StoreError> =>
    Effect.suspend(() => {
      const done = Deferred.makeUnsafe<void, StoreError>()
      Queue.offerUnsafe(queue, { commit, entries: commit.events.map((event) => encode(event, commit.keepRaw)), done })
      Queue.flushUnsafe(queue)
      return Deferred.await(done)
    })

  return { append, news: PubSub.subscribe(news) }
})

export class Log extends Context.Service<
  Log,
  {
    readonly append: (commit: Commit) => Effect.Effect<void, StoreError>
    /** What this process commits from now on, deltas aside. A subscriber must keep up, for nothing is dropped. */
    readonly news: Effect.Effect<PubSub.Subscription<ReadonlyArray<Event>>, never, Scope.Scope>
  }
>()("eyrie/Log") {
  static readonly layer: Layer.Layer<Log, never, SqlClient.SqlClient | Readers> = Layer.effect(Log, make)
}
