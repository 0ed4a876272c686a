/** A conversation that moves to another provider. The other one is Claude under a second name. */
import { expect, it, vi } from "@effect/vitest"
import { Effect } from "effect"
import { Providers } from "../../src/providers/registry.ts"
import { Sessions } from "../../src/sessions/sessions.ts"
import { ofType } from "../support/events.ts"
import { newSession, testEyrie, turn } from "../support/eyrie.ts"
import { received } from "./received.ts"

it.live("a session that is handed or forked to another provider is seeded once", () =>
  Effect.gen(function* () {
    const [sessions, providers] = [yield* Sessions, yield* Providers]
    const claude = yield* providers.get("claude")
    vi.spyOn(providers, "get").mockImplementation((id) => Effect.succeed({ ...claude, id }))
    const { id } = yield* newSession({ model: "sonnet" })
    const atMessageId = ofType(yield* turn(id, "MARK_a"), "message.completed")[0]!.messageId
    yield* turn(id, "MARK_b")

    const child = yield* sessions.fork(id, { atMessageId, provider: "other" })
    expect([child.provider, child.model]).toEqual(["other", undefined])
    yield* turn(child.id, "Go on")
    expect((yield* received(child.id)).at(-1)).toMatchObject({ typed: ["Go on"], marks: ["a", "a"] })

    yield* sessions.update(id, { provider: "other" })
    yield* turn(id, "Go on")
    yield* turn(id, "And on")
    expect((yield* received(id)).at(-1)).toMatchObject({ typed: ["Go on", "And on"], marks: ["a", "a", "b", "b"] })
  }).pipe(Effect.provide(testEyrie())),
)
