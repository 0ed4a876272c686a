import { Effect, type Layer } from "effect"
import type { HttpRouter } from "effect/http"
import type { HttpApiGroup } from "effect/http-api"
import type { Access } from "../../api/access.ts"
import type { Api } from "../../api/api.ts"

/** The handlers of one group, and the services that they use, as they are built or in a request. */
export type Handlers<Group extends keyof typeof Api.groups, Services = never> = Layer.Layer<
  HttpApiGroup.Service<"eyrie", Group>,
  never,
  Access | Services | HttpRouter.Request.From<"Requires", Services>
>

export const asItems = <Item, E, R>(
  list: Effect.Effect<ReadonlyArray<Item>, E, R>,
): Effect.Effect<{ readonly items: ReadonlyArray<Item> }, E, R> => Effect.map(list, (items) => ({ items }))

export const asDone = <E, R>(work: Effect.Effect<void, E, R>): Effect.Effect<{ readonly ok: true }, E, R> =>
  Effect.as(work, { ok: true })
