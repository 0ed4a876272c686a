/** Wires the services together. Each group stands on those before it. */
import { NodeServices } from "@effect/platform-node"
import { Layer } from "effect"
import { Connections } from "./connections/connections.ts"
import { Secrets } from "./connections/secrets.ts"
import type { InvalidRequest, StoreError } from "./domain/errors.ts"
import type { Settings } from "./domain/settings.ts"
import { Grants } from "./policy/grants.ts"
import { Policy } from "./policy/policy.ts"
import { Prompts } from "./prompt/prompts.ts"
import { Skills } from "./prompt/skills.ts"
import { Providers } from "./providers/registry.ts"
import { Reaper } from "./runner/reaper.ts"
import { Slots } from "./runner/slots.ts"
import { Spares } from "./runner/spares.ts"
import { Actors } from "./sessions/actors.ts"
import { Completions } from "./sessions/completions.ts"
import { Recovery, SessionsLayer } from "./sessions/layer.ts"
import { Peers } from "./sessions/peers.ts"
import { Retention } from "./sessions/retention.ts"
import { Titles } from "./sessions/titles.ts"
import { Warmth } from "./sessions/warmth.ts"
import { Transcripts } from "./sessions/transcripts/transcripts.ts"
import { settingsLayer, type SettingsOptions } from "./settings.ts"
import { Pool } from "./sources/pool.ts"
import { Sources } from "./sources/sources.ts"
import { Blobs } from "./store/blobs.ts"
import { SqliteDatabase } from "./store/database.ts"
import { Feed } from "./store/feed.ts"
import { Log } from "./store/log.ts"
import { Messages } from "./store/messages.ts"
import { Owners } from "./store/owners.ts"
import { Readers } from "./store/readers.ts"
import { Records } from "./store/records.ts"
import { Spending } from "./store/spending.ts"
import { Telemetry, type TelemetryOptions } from "./telemetry/telemetry.ts"
import { Toolbox } from "./tools/toolbox.ts"
import { WebhookDelivery } from "./webhooks/delivery.ts"
import { Webhooks } from "./webhooks/webhooks.ts"
import { Changes } from "./workspace/changes.ts"
import { Worktrees } from "./workspace/worktrees.ts"

export interface EyrieOptions extends SettingsOptions, TelemetryOptions {
  /** Whether to take up, at the start, the sessions that an earlier Eyrie left unfinished, and to deliver webhooks. Default: yes. */
  readonly recover?: boolean | undefined
}

const Store = Layer.mergeAll(Log.layer, Feed.layer, Records.layer, Messages.layer, Spending.layer).pipe(
  Layer.provideMerge(Layer.mergeAll(Readers.layer, Owners.layer, Blobs.layer, Secrets.layer)),
  Layer.provideMerge(SqliteDatabase),
)

const Features = Layer.mergeAll(Prompts.layer, Toolbox.layer).pipe(
  Layer.provideMerge(Layer.mergeAll(Pool.layer, Sources.layer, Skills.layer, Webhooks.layer)),
  Layer.provideMerge(Layer.mergeAll(Policy.layer, Providers.layer, Connections.layer, Changes.layer, Worktrees.layer)),
  Layer.provideMerge(Spares.layer),
  Layer.provideMerge(Layer.mergeAll(Grants.layer, Reaper.layer, Slots.layer)),
  Layer.provideMerge(Store),
)

const Services = Layer.merge(SessionsLayer, Transcripts.layer).pipe(
  Layer.provideMerge(Layer.mergeAll(Titles.layer, Warmth.layer)),
  Layer.provideMerge(Actors.layer),
  Layer.provideMerge(Layer.mergeAll(Peers.layer, Completions.layer)),
)

export type EyrieServices =
  | Layer.Success<typeof Services | typeof Features>
  | Telemetry
  | Settings
  | NodeServices.NodeServices

export const Eyrie = {
  layer: (options: EyrieOptions = {}): Layer.Layer<EyrieServices, InvalidRequest | StoreError> =>
    (options.recover === false ? Layer.empty : Layer.mergeAll(Recovery, WebhookDelivery, Retention)).pipe(
      Layer.provideMerge(Services),
      Layer.provideMerge(Telemetry.layer(options)),
      Layer.provideMerge(Features),
      Layer.provideMerge(settingsLayer(options)),
      // Two Eyries in one program must not share a store.
      Layer.fresh,
      Layer.provideMerge(NodeServices.layer),
    ),
}
