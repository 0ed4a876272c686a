/** Erases what a session's agent keeps of it outside Eyrie's data folder. */
import { Effect } from "effect"
import { Providers } from "../../providers/registry.ts"
import { Feed } from "../../store/feed.ts"
import type { Revisable } from "../revise.ts"
import { type ConfigServices, runnerConfig } from "../runner-config.ts"

/** For when its process is gone. A failure is logged: it must not keep a session from being removed. */
export const eraseTraces: (record: Revisable) => Effect.Effect<void, never, ConfigServices | Providers | Feed> =
  Effect.fnUntraced(
    function* (record) {
      const { erase } = yield* (yield* Providers).get(record.session.provider)
      if (erase === undefined) return
      const runs = yield* (yield* Feed).select(record.session.id, 0, ["run.started"])
      yield* erase({
        handle: record.hidden.handle,
        providerSessionIds: runs.flatMap((run) => run.providerSessionId ?? []),
        config: yield* runnerConfig(record, ""),
      })
    },
    Effect.catch(({ message }) => Effect.logWarning(`The agent's own copy of the conversation is left. ${message}`)),
  )
