/** An actor: one fiber that does the work in its mailbox, one piece at a time. State that only it touches needs no lock. */
import { Cause, Deferred, Effect, Queue, type Scope } from "effect"

export interface Mailbox {
  /** Queues work and returns at once. */
  readonly post: (work: Effect.Effect<void>) => Effect.Effect<void>
  /**
   * Runs work on the actor and waits for it; the actor itself runs it in place. The work goes on if the caller is
   * interrupted, and the caller is interrupted if the actor is gone.
   */
  readonly call: <A, E>(work: Effect.Effect<A, E>) => Effect.Effect<A, E>
}

interface Letter {
  readonly work: Effect.Effect<unknown>
  readonly dropped: Effect.Effect<unknown>
}

/** Work is interrupted when it needs a part of the actor that has closed already, which is no fault. */
const report = (cause: Cause.Cause<never>) => (Cause.hasInterruptsOnly(cause) ? Effect.void : Effect.logError(cause))

/** Closing the scope lets the piece under way finish, and drops the rest. */
export const makeMailbox: Effect.Effect<Mailbox, never, Scope.Scope> = Effect.gen(function* () {
  const letters = yield* Queue.unbounded<Letter>()
  yield* Effect.addFinalizer(() =>
    Queue.clear(letters).pipe(
      Effect.tap(() => Queue.shutdown(letters)),
      Effect.flatMap(Effect.forEach((letter) => letter.dropped)),
    ),
  )
  const actor = yield* Effect.uninterruptibleMask((restore) =>
    Effect.flatMap(restore(Queue.take(letters)), (letter) => letter.work),
  ).pipe(Effect.forever({ disableYield: true }), Effect.forkScoped)

  const post = (work: Effect.Effect<void>): Effect.Effect<void> =>
    Effect.asVoid(Queue.offer(letters, { work: Effect.catchCause(work, report), dropped: Effect.void }))

  const call = <A, E>(work: Effect.Effect<A, E>): Effect.Effect<A, E> =>
    Effect.withFiber((caller) => {
      if (caller === actor) return work
      const reply = Deferred.makeUnsafe<A, E>()
      const letter = {
        work: Effect.flatMap(Effect.exit(work), (exit) => Deferred.done(reply, exit)),
        dropped: Deferred.interrupt(reply),
      }
      if (!Queue.offerUnsafe(letters, letter)) return Effect.interrupt
      // The caller is going to wait, so an idle actor need not wait for the scheduler as well.
      Queue.flushUnsafe(letters)
      return Deferred.await(reply)
    })

  return { post, call }
})
