import { existsSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { SqlClient } from "effect/sql"
import { Sessions } from "../../src/sessions/sessions.ts"
import { Blobs } from "../../src/store/blobs.ts"
import { fakeScript } from "../../src/testing/index.ts"
import { eyrieInSandbox, newSession, submit, waitFor } from "../support/eyrie.ts"
import { Sandbox } from "../support/sandbox.ts"
import { eventually } from "../support/wait.ts"

const titles = Sessions.use((sessions) =>
  Effect.map(sessions.list(), ({ items }) => items.map((session) => session.title).toReversed()),
)

it.live("retention removes old sessions with their files, but none that is recent, waits, or has recent family", () =>
  Effect.gen(function* () {
    const { cwd } = yield* Sandbox
    const folder = yield* Effect.gen(function* () {
      const child = (title: string, parentId: string) =>
        Sessions.use((sessions) => sessions.create({ cwd, title }, { parentId }))
      yield* newSession({ title: "recent" })
      const waiting = yield* newSession({ title: "old, waiting" })
      yield* submit(waiting.id, fakeScript([{ tool: "Invented" }]))
      yield* waitFor(waiting.id, "approval.requested")
      yield* child("recent child", (yield* newSession({ title: "old parent" })).id)
      yield* child("old child", (yield* newSession({ title: "recent parent" })).id)
      const { id } = yield* newSession({ title: "old" })
      yield* child("old, of an old parent", id)
      yield* Blobs.use((blobs) => blobs.write(id, "txt", Buffer.from("kept so far")))
      return yield* Blobs.useSync((blobs) => blobs.sessionFolder(id))
    }).pipe(Effect.provide(eyrieInSandbox()))

    const all = yield* Effect.gen(function* () {
      const sql = yield* SqlClient.SqlClient
      for (const session of (yield* Sessions.use((sessions) => sessions.list())).items) {
        const aged = JSON.stringify({ ...session, updatedAt: "2020-01-01T00:00:00.000Z" })
        if (session.title?.startsWith("old")) yield* sql`UPDATE sessions SET session = ${aged} WHERE id = ${session.id}`
      }
      return yield* titles
    }).pipe(Effect.provide(eyrieInSandbox({ recover: false })))
    expect(yield* Effect.provide(titles, eyrieInSandbox()), "with retention off").toEqual(all)

    const kept = ["recent", "old, waiting", "old parent", "recent child", "recent parent", "old child"]
    yield* eventually(Effect.map(titles, (left) => expect([left, existsSync(folder)]).toEqual([kept, false]))).pipe(
      Effect.provide(eyrieInSandbox({ env: { EYRIE_RETENTION_DAYS: "30" } })),
    )
  }).pipe(Effect.provide(Sandbox.layer({ claude: "fake" }))),
)
