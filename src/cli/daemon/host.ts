/** Starts Eyrie and its server in this process. Loaded only by a command that needs them. */
import { Context, Effect, Layer } from "effect"
import { Eyrie } from "../../eyrie.ts"
import { Server, type ServerOptions } from "../../http/server.ts"

export const host = (eyrie: Parameters<typeof Eyrie.layer>[0], server: ServerOptions) =>
  Effect.map(Layer.build(Layer.provide(Server.layer(server), Eyrie.layer(eyrie))), Context.get(Server))
