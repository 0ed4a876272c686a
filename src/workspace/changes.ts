/** What each run changed in a git workspace: its files, its patch, and the way back. */
import { join } from "node:path"
import { Context, Effect, flow, Layer } from "effect"
import type { SqlClient } from "effect/sql"
import { captureServices } from "../domain/capture.ts"
import { Conflict, NotFound, StoreError } from "../domain/errors.ts"
import type { FileChange } from "../domain/events.ts"
import type { Session } from "../domain/session.ts"
import { Blobs } from "../store/blobs.ts"
import { combine, type Edit, stage, summarize, toPatch } from "./edits.ts"
import { makeLocks } from "./locks.ts"
import { findRoot, type WorkspaceServices } from "./repository.ts"
import { restore } from "./restore.ts"
import { readRecords, RunRecord, writeRecord } from "./run-records.ts"
import { editsSince, takeSnapshot } from "./snapshot.ts"

type Place = Pick<Session, "id" | "cwd">
type Services = WorkspaceServices | SqlClient.SqlClient | Blobs

const shadowFolder = (session: Place) => Blobs.useSync((blobs) => join(blobs.sessionFolder(session.id), "git"))

const shadowOf = (session: Place, root: string) => Effect.map(shadowFolder(session), (folder) => ({ folder, root }))

/** A diff reads only the shadow's objects, so it works after the user's folder has gone. */
const stageForDiff = (session: Place, edits: ReadonlyArray<Edit>) =>
  Effect.flatMap(shadowFolder(session), (folder) => stage({ folder, root: folder }, edits))

const recordFailure =
  (session: Place, runId: string) =>
  ({ code, message }: StoreError) =>
    writeRecord(session.id, runId, { _tag: "Failed", code, message: `The run's changes were not recorded. ${message}` })

const runActive = new Conflict({
  code: "run_active",
  message: "A run is still changing files. Wait for it to end, or interrupt it.",
})

const open = Effect.fnUntraced(
  function* (session: Place, runId: string) {
    if ((yield* readRecords(session.id, runId)).length > 0) return
    const root = yield* findRoot(session.cwd)
    if (root === undefined) return
    const snapshot = yield* takeSnapshot(yield* shadowOf(session, root))
    yield* writeRecord(session.id, runId, { _tag: "Open", root, snapshot })
  },
  (effect, session, runId) => effect.pipe(Effect.catch(recordFailure(session, runId))),
)

const close = Effect.fnUntraced(
  function* (session: Place, runId: string, { root, snapshot }: typeof RunRecord.cases.Open.Type) {
    const edits = yield* editsSince(yield* shadowOf(session, root), snapshot)
    yield* writeRecord(session.id, runId, { _tag: "Closed", root, edits })
  },
  (effect, session, runId) => effect.pipe(Effect.catch(recordFailure(session, runId))),
)

/** The record of a run that has ended. */
const finished = Effect.fnUntraced(function* (session: Place, runId: string) {
  const [record] = yield* readRecords(session.id, runId)
  if (record === undefined) {
    return yield* new NotFound({
      code: "changes_not_found",
      message: `No changes are recorded for run "${runId}". It wrote nothing, it ran outside git, or it is not a run of this session.`,
    })
  }
  if (record._tag === "Open") return yield* runActive
  if (record._tag === "Failed") return yield* new Conflict({ code: record.code, message: record.message })
  return record
})

const afterRun = Effect.fnUntraced(function* (session: Place, runId: string) {
  const [started] = yield* readRecords(session.id, runId)
  if (started?._tag === "Open") yield* close(session, runId, started)
  const [record] = yield* readRecords(session.id, runId)
  if (record?._tag === "Failed") return yield* new StoreError({ code: record.code, message: record.message })
  if (record?._tag !== "Closed" || record.edits.length === 0) return []
  return yield* summarize(yield* stageForDiff(session, record.edits))
}, Effect.scoped)

const patch = Effect.fnUntraced(function* (session: Place, runId?: string) {
  const records =
    runId === undefined
      ? (yield* readRecords(session.id)).filter(RunRecord.guards.Closed)
      : [yield* finished(session, runId)]
  const edits = combine(records.flatMap((record) => record.edits))
  return edits.length === 0 ? new Uint8Array() : yield* toPatch(yield* stageForDiff(session, edits))
}, Effect.scoped)

const revert = Effect.fnUntraced(
  function* (session: Place, runId: string) {
    const { _tag, root, edits } = yield* finished(session, runId)
    if (_tag === "Reverted")
      return yield* new Conflict({ code: "already_reverted", message: `Run "${runId}" is already reverted.` })
    if ((yield* readRecords(session.id)).at(-1)?._tag === "Open") return yield* runActive
    const staged = yield* stage(yield* shadowOf(session, root), edits)
    const files = yield* summarize(staged)
    yield* restore(staged, root, session.cwd)
    yield* writeRecord(session.id, runId, { _tag: "Reverted", root, edits })
    return files
  },
  Effect.scoped,
  Effect.uninterruptible,
)

export class Changes extends Context.Service<
  Changes,
  {
    /** Call before each tool that may write. A run's first call takes the snapshot; `afterRun` reports its failure. */
    readonly beforeWrite: (session: Place, runId: string) => Effect.Effect<void>
    /** What changed since the run's snapshot, if it has one. A second call gives the same. */
    readonly afterRun: (session: Place, runId: string) => Effect.Effect<ReadonlyArray<FileChange>, StoreError>
    /** For `git apply`: one run, or all that have ended and are not reverted. Bytes, for files need not be UTF-8. */
    readonly patch: (session: Place, runId?: string) => Effect.Effect<Uint8Array, NotFound | Conflict | StoreError>
    /** Puts all of a run's files back, or none if any has changed since. Returns the changes that it undid. */
    readonly revert: (
      session: Place,
      runId: string,
    ) => Effect.Effect<ReadonlyArray<FileChange>, NotFound | Conflict | StoreError>
  }
>()("eyrie/Changes") {
  static readonly layer: Layer.Layer<Changes, never, Services> = Layer.effect(
    Changes,
    Effect.gen(function* () {
      const provided = yield* captureServices<Services>()
      const locked = yield* makeLocks
      return {
        beforeWrite: (session, runId) =>
          open(session, runId).pipe(provided, locked(session.id), Effect.ignore({ log: true })),
        afterRun: (session, runId) => afterRun(session, runId).pipe(provided, locked(session.id)),
        patch: flow(patch, provided),
        revert: (session, runId) => revert(session, runId).pipe(provided, locked(session.id)),
      }
    }),
  )
}
