import type * as Sdk from "@modelcontextprotocol/client"
import { Effect } from "effect"

/** The MCP client library takes longer to load than Eyrie takes to start, so it waits for its first use. */
export const loadSdk: Effect.Effect<typeof Sdk> = Effect.promise(() => import("@modelcontextprotocol/client"))
