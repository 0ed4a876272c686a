/** Bounds the live agent processes. When they are all taken, idle ones are parked first, and turns wait in order. */
import { Context, Effect, Layer } from "effect"
import { Settings } from "../domain/settings.ts"

export interface Slot {
  /** While the holder is idle, `park` is called if somebody needs the slot. Without it the holder is busy. */
  readonly offer: (park: (() => void) | undefined) => void
  readonly release: () => void
}

export class Slots extends Context.Service<
  Slots,
  {
    /** Hands the slot to `keep` with no chance of an interruption between. */
    readonly acquire: (keep: (slot: Slot) => void) => Effect.Effect<void>
    /** Only if one is free. */
    readonly tryAcquire: () => Slot | undefined
    /** Whether a turn waits for a slot that no idle holder is about to give up. */
    readonly areScarce: () => boolean
    /** For a holder that waits on other sessions: they may need its slot in order to finish. */
    readonly lend: <A, E, R>(waiting: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
    readonly census: () => { readonly busy: number; readonly idle: number; readonly waiting: number }
  }
>()("eyrie/Slots") {
  static readonly layer: Layer.Layer<Slots, never, Settings> = Layer.effect(
    Slots,
    Settings.useSync(({ maxProcesses }) => {
      let free = maxProcesses
      let held = 0
      const waiting = new Set<() => void>()
      /** Longest idle first. */
      const idle = new Map<Slot, () => void>()
      const parking = new Set<Slot>()

      const balance = (): void => {
        for (const grant of waiting) {
          if (free <= 0) break
          waiting.delete(grant)
          grant()
        }
        for (const [slot, park] of idle) {
          if (parking.size >= waiting.size) break
          idle.delete(slot)
          parking.add(slot)
          park()
        }
      }

      const adjust = (by: number): void => {
        free += by
        balance()
      }

      const take = (): Slot => {
        free -= 1
        held += 1
        const slot: Slot = {
          offer: (park) => {
            if (park === undefined) {
              idle.delete(slot)
              parking.delete(slot)
            } else if (!parking.has(slot)) idle.set(slot, park)
            balance()
          },
          release: () => {
            idle.delete(slot)
            parking.delete(slot)
            held -= 1
            adjust(1)
          },
        }
        return slot
      }

      return {
        acquire: (keep) =>
          Effect.callback((resume) => {
            const grant = () => {
              keep(take())
              resume(Effect.void)
            }
            waiting.add(grant)
            balance()
            return Effect.sync(() => waiting.delete(grant))
          }),
        census: () => ({ busy: held - idle.size, idle: idle.size, waiting: waiting.size }),
        tryAcquire: () => (free > 0 ? take() : undefined),
        areScarce: () => waiting.size > parking.size,
        lend: (effect) =>
          Effect.acquireUseRelease(
            Effect.sync(() => adjust(1)),
            () => effect,
            () => Effect.sync(() => adjust(-1)),
          ),
      }
    }),
  )
}
