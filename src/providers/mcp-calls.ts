/** Pure: a call to one of Eyrie's tools that came over the loopback port, as a protocol step's outputs. */
import { hostToolName, textResult, type ToolResult } from "../domain/tool.ts"
import type { Output } from "../runner/protocol.ts"
import { partsAsText } from "./formats.ts"
import type { McpRequest } from "./mcp-loopback.ts"
import { reply } from "./steps.ts"

/** Logs a `tools/call`, and has the host run it. Its result comes back under `toolCallId`. */
export const runHostTool = ({ server, params }: McpRequest, toolCallId: string): ReadonlyArray<Output> => {
  const { name: tool = "", arguments: input = {} } = params
  return [
    { type: "tool.started", toolCallId, name: hostToolName(server, tool), input },
    { type: "call", requestId: toolCallId, call: { toolCallId, server, tool, input } },
  ]
}

export const hostToolRan = (requestId: string, toolCallId: string, result: ToolResult): ReadonlyArray<Output> => [
  { type: "tool.completed", toolCallId, status: result.isError ? "error" : "ok", output: partsAsText(result.content) },
  reply(requestId, result),
]

export const noTurn = ({ requestId }: McpRequest): Output => reply(requestId, textResult("No turn is under way.", true))
