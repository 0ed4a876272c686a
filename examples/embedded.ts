/** Runs one turn in this process, prints the answer as it streams, and denies whatever needs a person. */
// Prints: ok: Summarise this repository
// Prints: completed
import { NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Stream } from "effect"
import { Eyrie, Sessions } from "eyrie"

const program = Effect.gen(function* () {
  const sessions = yield* Sessions
  const session = yield* sessions.create({ cwd: ".", title: "Summary" })

  yield* Stream.runForEach(sessions.run(session.id, { text: "Summarise this repository" }), (event) => {
    switch (event.type) {
      case "message.delta":
        return Effect.sync(() => process.stdout.write(event.text))
      case "approval.requested":
        return sessions.answer(event.approvalId, { decision: "deny", message: "Only read." })
      case "run.completed":
        return Console.log(`\n${event.error?.message ?? event.status}`)
      default:
        return Effect.void
    }
  })
})

program.pipe(Effect.provide(Eyrie.layer()), NodeRuntime.runMain)
