/**
 * JSON-RPC 2.0 for protocol steps: schemas for what an agent sends, and writes for what it is sent. An id that says
 * what was asked, such as `"initialize"` or `"steer:ID"`, saves keeping a table of requests.
 */
import { Schema } from "effect"
import type { Output } from "../runner/protocol.ts"

export const RpcId = Schema.Union([Schema.String, Schema.Finite])
export type RpcId = typeof RpcId.Type

export const notificationOf = <const Method extends string, Params extends Schema.Top>(
  method: Method,
  params: Params,
): Schema.Struct<{ method: Schema.Literal<Method>; params: Params }> =>
  Schema.Struct({ method: Schema.Literal(method), params })

export const requestOf = <const Method extends string, Params extends Schema.Top>(
  method: Method,
  params: Params,
): Schema.Struct<{ id: typeof RpcId; method: Schema.Literal<Method>; params: Params }> =>
  Schema.Struct({ id: RpcId, method: Schema.Literal(method), params })

/** Last in a wire's union, so that no request is left waiting: `refuse` it. */
export const OtherRequest = Schema.Struct({ id: RpcId, method: Schema.String })

export const ErrorReply = Schema.Struct({
  id: RpcId,
  error: Schema.Struct({ code: Schema.Finite, message: Schema.String, data: Schema.optionalKey(Schema.Unknown) }),
})
export type ErrorReply = typeof ErrorReply.Type

export const METHOD_NOT_FOUND = -32601

const write = (message: object): Output => ({ type: "write", line: { jsonrpc: "2.0", ...message } })

export const request = (id: RpcId, method: string, params: object): Output => write({ id, method, params })

export const notify = (method: string, params: object): Output => write({ method, params })

export const respond = (id: RpcId, result: unknown): Output => write({ id, result })

export const refuse = ({ id, method }: typeof OtherRequest.Type): Output =>
  write({ id, error: { code: METHOD_NOT_FOUND, message: `Eyrie cannot answer this ${method} request.` } })
