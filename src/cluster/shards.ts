/** The shards that this node holds: only their sessions may be claimed, and those with work left are woken. */
import { Array as Arr, Context, Effect, FiberMap, Layer, Option, Schedule } from "effect"
import { EntityId, RunnerStorage, ShardId, Sharding, ShardingConfig } from "effect/cluster"
import { newId } from "../domain/ids.ts"
import { Actors, untilTheStoreIsBack } from "../sessions/actors.ts"
import { orStoreError } from "../store/errors.ts"
import { Owners } from "../store/owners.ts"
import { Records } from "../store/records.ts"

const GROUP = "default"

const shardOf = (sharding: Sharding.Sharding["Service"], sessionId: string) =>
  sharding.getShardId(EntityId.make(sessionId), GROUP)

export const ClusterOwners: Layer.Layer<
  Owners,
  never,
  Sharding.Sharding | ShardingConfig.ShardingConfig | RunnerStorage.RunnerStorage
> = Layer.effect(
  Owners,
  Effect.gen(function* () {
    const sharding = yield* Sharding.Sharding
    const storage = yield* RunnerStorage.RunnerStorage
    const { runnerAddress } = yield* ShardingConfig.ShardingConfig

    /** A node that was frozen still believes in its shards, so it is the database that is asked. */
    const mayClaim = Effect.fnUntraced(function* (sessionId: string) {
      const shard = shardOf(sharding, sessionId)
      if (Option.isNone(runnerAddress) || !sharding.hasShardId(shard)) return false
      return (yield* storage.refresh(runnerAddress.value, [shard], { heartbeat: false })).length > 0
    }, orStoreError)

    return { self: Effect.succeed(newId("own")), mayClaim }
  }),
)

const make = Effect.gen(function* () {
  const sharding = yield* Sharding.Sharding
  const { shardsPerGroup } = yield* ShardingConfig.ShardingConfig
  const all = Arr.makeBy(shardsPerGroup, (index) => ShardId.make(GROUP, index + 1))
  let known = new Set<number>()

  return {
    /** Of these sessions, those whose shards this node has gained since it last looked. */
    newcomers: Effect.fnUntraced(function* <E>(sessions: Effect.Effect<ReadonlyArray<string>, E>) {
      const held = new Set(all.filter(sharding.hasShardId).map(({ id }) => id))
      const gained = new Set([...held].filter((id) => !known.has(id)))
      known = held
      return gained.size === 0 ? [] : (yield* sessions).filter((id) => gained.has(shardOf(sharding, id).id))
    }),
    /** A shard may be lost and gained again between two looks. */
    noteEviction: (sessionId: string) => {
      const shard = shardOf(sharding, sessionId)
      if (!sharding.hasShardId(shard)) known.delete(shard.id)
    },
  }
})

export class Shards extends Context.Service<Shards>()("eyrie/Shards", { make }) {
  static readonly layer: Layer.Layer<Shards, never, Sharding.Sharding | ShardingConfig.ShardingConfig> = Layer.effect(
    Shards,
    make,
  )
}

export const Takeover: Layer.Layer<never, never, Shards | Actors | Records> = Layer.effectDiscard(
  Effect.gen(function* () {
    const { use } = yield* Actors
    const waking = yield* FiberMap.make<string>()
    const wake = (id: string) =>
      FiberMap.run(waking, id, Effect.ignore(untilTheStoreIsBack(use(id, (actor) => actor.wake()))))
    yield* (yield* Shards)
      .newcomers(untilTheStoreIsBack((yield* Records).unfinished))
      .pipe(Effect.flatMap(Effect.forEach(wake)), Effect.repeat(Schedule.spaced("250 millis")), Effect.forkScoped)
  }),
)
