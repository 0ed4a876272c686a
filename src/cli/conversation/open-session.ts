/** Finds or makes the session that `run` or `chat` was asked for. */
import { Effect, Stream } from "effect"
import type { Session } from "../../domain/session.ts"
import { findSession } from "../command.ts"
import { call, Daemon, paged } from "../daemon/daemon.ts"
import { misused, type Stop } from "../exit.ts"
import { given } from "../flags.ts"
import { placeOf, type SessionFlags, settingsOf } from "../session-flags.ts"

export interface Opened {
  readonly session: Session
  /** Made for this command, and so this command's to remove if nothing comes of it. */
  readonly isNew: boolean
}

const newestIn = (folder: string) =>
  paged(({ sessions }, cursor?: string) => sessions.list(given({ folder, cursor }))).pipe(
    // Not one of a project further down, nor one that an agent spawned.
    Stream.filter(({ cwd, worktree, parentId }) => [cwd, worktree?.repository].includes(folder) && !parentId),
    Stream.runHead,
    Effect.flatMap(Effect.fromOption),
    Effect.catchTag("NoSuchElementError", () => misused(`There is no session in ${folder} to continue.`)),
  )

/** A session that a script goes on with stays attended: somebody may come back to it. */
const adjusted = (session: Session, flags: SessionFlags["settings"], canAsk: boolean) => {
  const patch = { ...(canAsk && session.unattended && { unattended: false }), ...settingsOf(flags, session) }
  return Object.keys(patch).length === 0
    ? Effect.succeed(session)
    : call(({ sessions }) => sessions.update(session.id, patch))
}

const cannotMove = ({ cwd }: Session) => misused(`That session works in ${cwd}, and --cwd cannot move it.`)

export const openSession = Effect.fnUntraced(function* (
  flags: SessionFlags & { readonly session: string | undefined },
  canAsk: boolean,
): Effect.fn.Return<Opened, Stop, Daemon> {
  const { cwd = (yield* Daemon).cwd, ...place } = placeOf(flags.place)
  if (flags.session === undefined && !flags.latest) {
    const request = { cwd, unattended: !canAsk, ...place, ...settingsOf(flags.settings) }
    const session = yield* call(({ sessions }) => sessions.create(request))
    if (place.key === undefined) return { session, isNew: true }
    if (flags.place.cwd !== undefined && !session.worktree && cwd !== session.cwd) return yield* cannotMove(session)
    return { session: yield* adjusted(session, flags.settings, canAsk), isNew: false }
  }
  if (flags.session !== undefined && flags.latest) return yield* misused("Name a session or pass --continue, not both.")
  if (Object.keys(place).length > 0) return yield* misused("--key and --worktree are for a new session.")
  const session = yield* flags.session === undefined ? newestIn(cwd) : findSession(flags.session)
  if (flags.session !== undefined && flags.place.cwd !== undefined && cwd !== session.cwd)
    return yield* cannotMove(session)
  return { session: yield* adjusted(session, flags.settings, canAsk), isNew: false }
})

export const discard = ({ session, isNew }: Opened): Effect.Effect<void, never, Daemon> =>
  isNew ? Effect.ignore(call(({ sessions }) => sessions.remove(session.id))) : Effect.void
