/** The way to a session's actor, by id. An actor starts on demand and ends when it rests, so a stored session costs nothing. */
import { Cause, Context, Effect, Exit, Fiber, FiberMap, Layer, Schedule, Scope } from "effect"
import { captureServices } from "../domain/capture.ts"
import { type RequestError, StoreError } from "../domain/errors.ts"
import { type ActorServices, startActor } from "./actor/actor.ts"
import type { Commands } from "./actor/commands.ts"

interface Resident {
  readonly scope: Scope.Closeable
  readonly starting: Fiber.Fiber<Commands, RequestError>
  callers: number
  isNeeded: boolean
  /** Set once it is on its way out. */
  ending?: Fiber.Fiber<void>
}

const untilTheStoreIsBack = Schedule.min([Schedule.exponential("250 millis"), Schedule.spaced("5 seconds")])

const make = Effect.gen(function* () {
  const withServices = yield* captureServices<ActorServices>()
  const fork = Effect.runForkWith(yield* Effect.context<never>())
  const residents = new Map<string, Resident>()
  let isStopping = false

  const end = (id: string, resident: Resident): Fiber.Fiber<void> =>
    (resident.ending ??= fork(
      Effect.yieldNow.pipe(
        Effect.andThen(Fiber.await(resident.starting)),
        Effect.andThen(Scope.close(resident.scope, Exit.void)),
        Effect.ensuring(Effect.sync(() => residents.delete(id))),
      ),
    ))

  const endIfUnused = (id: string, resident: Resident) => {
    if (resident.callers === 0 && !resident.isNeeded) end(id, resident)
  }

  yield* Effect.addFinalizer(() => {
    isStopping = true
    return Fiber.awaitAll([...residents].map(([id, resident]) => end(id, resident)))
  })
  const revivals = yield* FiberMap.make<string>()

  /** A new actor closes the run that the broken one left open, as it would after a crash. */
  const revive = (id: string) =>
    use(id, (actor) => actor.wake()).pipe(
      Effect.retry({ schedule: untilTheStoreIsBack, while: (error) => error._tag === "StoreError" }),
      Effect.delay("250 millis"),
      Effect.ignore,
    )

  const admit = (id: string): Resident => {
    const scope = Scope.makeUnsafe()
    const start = startActor(id, {
      needed: (isNeeded) => {
        resident.isNeeded = isNeeded
        endIfUnused(id, resident)
      },
      broken: Effect.suspend(() => {
        end(id, resident)
        return isStopping ? Effect.void : Effect.asVoid(FiberMap.run(revivals, id, revive(id), { onlyIfMissing: true }))
      }),
    }).pipe(Scope.provide(scope), withServices, Effect.annotateLogs({ sessionId: id }))
    const resident: Resident = {
      scope,
      starting: fork(Effect.andThen(Effect.yieldNow, start)),
      callers: 0,
      isNeeded: false,
    }
    residents.set(id, resident)
    return resident
  }

  const unavailable = (why: string) =>
    new StoreError({ code: "unavailable", message: `${why} Send the request again.` })

  const use = <A>(
    id: string,
    command: (actor: Commands) => Effect.Effect<A, RequestError>,
  ): Effect.Effect<A, RequestError> =>
    Effect.uninterruptibleMask((restore) => {
      if (isStopping) return Effect.fail(unavailable("Eyrie is stopping."))
      const resident = residents.get(id) ?? admit(id)
      if (resident.ending) return restore(Effect.andThen(Fiber.await(resident.ending), use(id, command)))
      resident.callers += 1
      return restore(Effect.flatMap(Fiber.join(resident.starting), command)).pipe(
        // The mailbox interrupts those who wait on an actor that is gone.
        Effect.catchCauseIf(Cause.hasInterruptsOnly, () => unavailable("The session was restarted.")),
        Effect.ensuring(
          Effect.sync(() => {
            resident.callers -= 1
            endIfUnused(id, resident)
          }),
        ),
      )
    })

  return { use }
})

export class Actors extends Context.Service<
  Actors,
  {
    readonly use: <A>(
      id: string,
      command: (actor: Commands) => Effect.Effect<A, RequestError>,
    ) => Effect.Effect<A, RequestError>
  }
>()("eyrie/Actors") {
  static readonly layer: Layer.Layer<Actors, never, ActorServices> = Layer.effect(Actors, make)
}
