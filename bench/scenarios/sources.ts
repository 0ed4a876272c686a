import { equal } from "node:assert/strict"
import { Array as Arr, Effect } from "effect"
import { Sources } from "../../src/sources/sources.ts"
import { call, everything, textOf } from "../../test/sources/support/pool.ts"
import { newSession } from "../../test/support/eyrie.ts"
import { makeText } from "../made-up.ts"
import type { Scenario } from "../measure.ts"

export const sources: Scenario = {
  name: "sources",
  usual: "one pooled MCP server on stdio",
  prepare: Effect.fnUntraced(function* (scale) {
    const { words } = yield* makeText
    yield* (yield* Sources).add(everything("everything"))
    const sessions = yield* Effect.replicateEffect(newSession({ sources: ["everything"] }), 5 * scale)
    const echo = (message: string, sessionId?: string) =>
      Effect.map(call("everything", "echo", { message }, sessionId), (result) =>
        equal(result.isError, false, textOf(result)),
      )
    return {
      "10 calls in a row": { Layer: Effect.all(Arr.makeBy(10 * scale, () => echo(words(10)))) },
      "5 sessions call at once": {
        Layer: Effect.forEach(sessions, ({ id }) => echo("At once", id), { concurrency: "unbounded" }),
      },
      "a call with 200 KB each way": { Layer: echo(words(30_000 * scale), sessions[0]?.id) },
    }
  }),
}
