import { expect, it } from "@effect/vitest"
import { Cause, Effect, Logger } from "effect"
import { makeMailbox } from "../../src/runner/mailbox.ts"

it.effect("logs work that fails but not work that is interrupted, and goes on after both", () => {
  const logged: Array<unknown> = []
  return Effect.gen(function* () {
    const mailbox = yield* makeMailbox
    yield* mailbox.post(Effect.interrupt)
    yield* mailbox.post(Effect.die("broken"))
    expect(yield* mailbox.call(Effect.succeed("alive"))).toBe("alive")
    expect(logged).toEqual(["broken"])
  }).pipe(Effect.provide(Logger.layer([Logger.make(({ cause }) => logged.push(Cause.squash(cause)))])))
})
