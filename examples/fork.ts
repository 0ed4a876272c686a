/** Goes back to an earlier answer and takes another way from there. Both ways stay, and can be searched and exported. */
// Prints: Sessions that speak of Redis: First try
// Prints: > ok: Keep them in SQLite
import { NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Stream } from "effect"
import { Eyrie, Sessions, Transcripts } from "eyrie"

const program = Effect.gen(function* () {
  const sessions = yield* Sessions
  const transcripts = yield* Transcripts
  const ask = (id: string, text: string) => Stream.runDrain(sessions.run(id, { text }))

  const first = yield* sessions.create({ cwd: ".", title: "First try" })
  yield* ask(first.id, "Where could we keep jobs?")
  const { items } = yield* transcripts.messages(first.id, { order: "newest", limit: 1 })
  yield* ask(first.id, "Keep them in Redis")

  const second = yield* sessions.fork(first.id, { atMessageId: items[0]!.messageId, title: "Second try" })
  yield* ask(second.id, "Keep them in SQLite")

  const found = yield* sessions.list({ q: "redis" })
  yield* Console.log(`Sessions that speak of Redis: ${found.items.map(({ title }) => title).join(", ")}`)
  yield* Console.log(yield* Stream.mkString(yield* transcripts.export(second.id, "markdown")))
})

program.pipe(Effect.provide(Eyrie.layer()), NodeRuntime.runMain)
