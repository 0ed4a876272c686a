/** Eyrie as Claude's MCP servers. JSON-RPC travels inside control messages, so the agent holds no address or token. */
import type { HostTool, ToolResult } from "../../domain/tool.ts"
import type { Output, Step } from "../../runner/protocol.ts"
import { METHOD_NOT_FOUND } from "../json-rpc.ts"
import { without } from "../steps.ts"
import { request, respond } from "./control.ts"
import type { McpMessage } from "./wire.ts"

/** The JSON-RPC requests that wait for the host, by the id of the control request that carried them. */
export type Calls = ReadonlyMap<string, { readonly server: string; readonly id: string | number }>

/** Past this many tools, a server's schemas stay out of the prompt until the model searches for them. */
const MOST_TOOLS_UP_FRONT = 30

/** What the pinned CLI asks for. One that wants another ignores the manifest, and asks as usual. */
const MCP_VERSION = "2025-11-25"

const reply = (requestId: string, id: string | number, body: object): Output =>
  respond(requestId, { mcp_response: { jsonrpc: "2.0", id, ...body } })

const introduction = (server: string, protocolVersion: unknown) => ({
  protocolVersion,
  capabilities: { tools: { listChanged: true } },
  serverInfo: { name: server, version: "1" },
})

export const mcpMessage = (calls: Calls, requestId: string, server: string, message: McpMessage): Step<Calls> => {
  const { id = 0, method, params } = message
  const waiting = new Map(calls).set(requestId, { server, id })
  switch (method) {
    case "initialize":
      return [calls, [reply(requestId, id, { result: introduction(server, params?.protocolVersion) })]]
    case "tools/list":
      return [waiting, [{ type: "list", requestId, server }]]
    case "tools/call": {
      const toolCallId = params?._meta?.["claudecode/toolUseId"] ?? requestId
      const call = { toolCallId, server, tool: params?.name ?? "", input: params?.arguments ?? {} }
      return [waiting, [{ type: "call", requestId, call }]]
    }
    case "notifications/cancelled": {
      const [cancelled] = [...calls].find(([, call]) => call.server === server && call.id === params?.requestId) ?? []
      const done = reply(requestId, id, { result: {} })
      if (cancelled === undefined) return [calls, [done]]
      return [without(calls, cancelled), [{ type: "cancel", requestId: cancelled }, done]]
    }
    default: {
      const unknown = { error: { code: METHOD_NOT_FOUND, message: `${method} is not supported` } }
      return [calls, [reply(requestId, id, message.id === undefined || method === "ping" ? { result: {} } : unknown)]]
    }
  }
}

export const mcpResult = (
  calls: Calls,
  requestId: string,
  result: ToolResult | { readonly tools: object },
): Step<Calls> => {
  const call = calls.get(requestId)
  return [without(calls, requestId), call ? [reply(requestId, call.id, { result })] : []]
}

export const toolList = (tools: ReadonlyArray<HostTool>): { readonly tools: object } => ({
  tools: tools.map(({ name, description, inputSchema }) => ({
    name,
    description,
    inputSchema,
    _meta: { "anthropic/alwaysLoad": tools.length <= MOST_TOOLS_UP_FRONT },
  })),
})

/** A server's side of the MCP handshake, said in advance. */
export const manifest = (server: string, tools: ReadonlyArray<HostTool>): object => ({
  initializeResult: introduction(server, MCP_VERSION),
  toolsListResult: toolList(tools),
})

export const setServers = (servers: ReadonlyArray<string>): Output =>
  request("other", {
    subtype: "mcp_set_servers",
    servers: Object.fromEntries(servers.map((name) => [name, { type: "sdk", name }])),
  })

export const toolsChanged = (server: string): Output =>
  request("other", {
    subtype: "mcp_message",
    server_name: server,
    message: { jsonrpc: "2.0", method: "notifications/tools/list_changed" },
  })
