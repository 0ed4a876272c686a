/**
 * How commands find the daemon of a data folder.
 *
 * A file outlives a daemon that was killed, and its port may then be anybody's. So the address counts only while its
 * lock is held, and the system frees a lock with its process.
 */
import { join } from "node:path"
import { Effect, FileSystem, Schedule, type Scope } from "effect"
import type { StoreError } from "../../domain/errors.ts"
import { orStoreError } from "../../store/errors.ts"
import { isLocked, tryLock } from "../../store/file-lock.ts"
import { misused, type Stop } from "../exit.ts"

const filesIn = (dataDir: string) => ({
  claim: join(dataDir, "daemon.lock"),
  address: join(dataDir, "daemon.url"),
  proof: join(dataDir, "daemon.url.lock"),
})

/** Of the daemon that runs on this folder now. */
export const findAddress: (dataDir: string) => Effect.Effect<string | undefined, StoreError, FileSystem.FileSystem> =
  Effect.fnUntraced(function* (dataDir) {
    const fs = yield* FileSystem.FileSystem
    const { address, proof } = filesIn(dataDir)
    if (!(yield* fs.exists(proof)) || !(yield* isLocked(proof))) return undefined
    return (yield* fs.readFileString(address)).trim()
  }, orStoreError)

/** Makes this process the folder's one daemon. */
export const claimFolder = Effect.fnUntraced(function* (
  dataDir: string,
): Effect.fn.Return<void, Stop | StoreError, FileSystem.FileSystem | Scope.Scope> {
  const fs = yield* FileSystem.FileSystem
  yield* orStoreError(fs.makeDirectory(dataDir, { recursive: true, mode: 0o700 }))
  if (yield* tryLock(filesIn(dataDir).claim)) return
  const url = yield* findAddress(dataDir)
  return yield* misused(
    `A daemon already runs on ${dataDir}${url ? `, at ${url}` : ""}. Stop it first, or pass another --data-dir.`,
  )
})

export const publishAddress = Effect.fnUntraced(function* (
  dataDir: string,
  url: string,
): Effect.fn.Return<void, StoreError, FileSystem.FileSystem | Scope.Scope> {
  const fs = yield* FileSystem.FileSystem
  const { address, proof } = filesIn(dataDir)
  yield* orStoreError(fs.writeFileString(address, `${url}\n`))
  yield* Effect.repeat(tryLock(proof), { until: (isHeld) => isHeld })
})

/** Takes the folder, and is the daemon that commands find, once the one that holds it has gone. */
export const standBy = (dataDir: string, url: string): Effect.Effect<void, never, FileSystem.FileSystem> =>
  // It looks first, because a try for a lock that is held blocks the event loop.
  isLocked(filesIn(dataDir).claim).pipe(
    Effect.filterOrFail((isHeld) => !isHeld),
    Effect.andThen(claimFolder(dataDir)),
    Effect.andThen(publishAddress(dataDir, url)),
    Effect.andThen(Effect.never),
    Effect.scoped,
    Effect.ignore,
    Effect.repeat(Schedule.spaced("1 second")),
  )
