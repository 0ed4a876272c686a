import { NodeServices } from "@effect/platform-node"
import { assert, it } from "@effect/vitest"
import { Effect, Fiber, Layer } from "effect"
import { type Slot, Slots } from "../../src/runner/slots.ts"
import { settingsLayer } from "../../src/settings.ts"

const twoSlots = Slots.layer.pipe(
  Layer.provide(settingsLayer({ env: {}, config: {}, maxProcesses: 2 })),
  Layer.provide(NodeServices.layer),
)

const setUp = Effect.gen(function* () {
  const slots = yield* Slots
  const holders = new Map<string, Slot>()
  const ask = (name: string) =>
    Effect.forkChild(
      slots.acquire((slot) => holders.set(name, slot)),
      { startImmediately: true },
    )
  yield* Effect.all([ask("a"), ask("b")])
  return { slots, holders, ask }
})

it.effect("turns wait in order, and one that gives up takes no slot", () =>
  Effect.gen(function* () {
    const { holders, ask } = yield* setUp
    const [c] = yield* Effect.all([ask("c"), ask("d"), ask("e")])
    yield* Fiber.interrupt(c)
    holders.get("a")!.release()
    assert.deepStrictEqual([...holders.keys()], ["a", "b", "d"])
  }).pipe(Effect.provide(twoSlots)),
)

it.effect("only as many idle holders are parked as turns wait, the longest idle first", () =>
  Effect.gen(function* () {
    const { holders, ask } = yield* setUp
    const parked: Array<string> = []
    for (const name of ["b", "a"]) holders.get(name)!.offer(() => parked.push(name))
    assert.deepStrictEqual(parked, [])
    yield* ask("c")
    assert.deepStrictEqual(parked, ["b"])
    holders.get("b")!.offer(undefined)
    assert.deepStrictEqual(parked, ["b", "a"])
  }).pipe(Effect.provide(twoSlots)),
)

it.effect("a holder that waits for others lends its slot for that long", () =>
  Effect.gen(function* () {
    const { slots, holders, ask } = yield* setUp
    yield* slots.lend(Effect.flatMap(ask("child"), Fiber.join))
    holders.get("child")!.release()
    assert.isUndefined(slots.tryAcquire())
  }).pipe(Effect.provide(twoSlots)),
)
