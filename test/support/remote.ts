/** Drives a spawned daemon through `eyrie/client`. */
import { Effect } from "effect"
import { createClient, type CreateSession, type Event, type EventType } from "../../src/client/index.ts"
import { Sandbox } from "./sandbox.ts"

export const connect = Effect.fnUntraced(function* ({ url, token }: { url: string; token: string }) {
  const { cwd } = yield* Sandbox
  const client = createClient({ url, token })

  /** Sends the text to a new session, and reads its stream up to the first event of this type. */
  const begin = (text: string, until: EventType, fields: Partial<CreateSession> = {}) =>
    Effect.promise(async () => {
      const { id } = await client.sessions.create({ cwd, title: "Test", ...fields })
      const { inputId } = await client.sessions.submit(id, { text })
      const seen: Array<Event> = []
      for await (const event of client.sessions.events(id)) {
        seen.push(event)
        if (event.type === until) break
      }
      return { id, inputId, seen }
    })

  const logOf = (id: string) =>
    Effect.promise(async () => {
      const log: Array<Event> = []
      for (let after: number | null = 0; after !== null;) {
        const page = await client.sessions.history(id, { after })
        log.push(...page.items)
        after = page.nextCursor
      }
      return log
    })

  return { client, begin, logOf }
})
