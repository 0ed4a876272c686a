/** Pure: Eyrie's own tools, which the agent calls over MCP. They are logged and judged there, whatever it reports. */
import { type HostTool, hostToolName, textResult, type ToolResult } from "../../domain/tool.ts"
import type { Output, Step } from "../../runner/protocol.ts"
import type { McpRequest } from "../mcp-loopback.ts"

export interface Hosted {
  /** The titles under which agents report the tools that were listed. */
  readonly titles: ReadonlySet<string>
  readonly open: ReadonlyArray<McpRequest>
}

export const nothingHosted: Hosted = { titles: new Set(), open: [] }

const without = (hosted: Hosted, id: string): Hosted => ({
  ...hosted,
  open: hosted.open.filter(({ requestId }) => requestId !== id),
})

export const turnAway = ({ requestId }: McpRequest): Output => ({
  type: "reply",
  requestId,
  result: textResult("No turn is under way.", true),
})

export const requested = (hosted: Hosted, request: McpRequest): Step<Hosted> => {
  const { method, requestId, server, params } = request
  const waiting = { ...hosted, open: [...hosted.open, request] }
  if (method === "tools/list") return [waiting, [{ type: "list", requestId, server }]]
  const call = { toolCallId: requestId, server, tool: params.name ?? "", input: params.arguments ?? {} }
  return [
    waiting,
    [
      { type: "tool.started", toolCallId: requestId, name: hostToolName(server, call.tool), input: call.input },
      { type: "call", requestId, call },
    ],
  ]
}

export const listed = (hosted: Hosted, requestId: string, tools: ReadonlyArray<HostTool>): Step<Hosted> => {
  const server = hosted.open.find((request) => request.requestId === requestId)?.server ?? ""
  const titles = tools.flatMap(({ name }) => [
    `${server}_${name.replaceAll(/[^\w-]/g, "_")}`,
    hostToolName(server, name),
  ])
  return [
    { ...without(hosted, requestId), titles: new Set([...hosted.titles, ...titles]) },
    [{ type: "reply", requestId, result: { tools } }],
  ]
}

export const called = (hosted: Hosted, requestId: string, result: ToolResult): Step<Hosted> => {
  const output = result.content.map((part) => (part.type === "text" ? part.text : "[image]")).join("\n")
  return [
    without(hosted, requestId),
    [
      { type: "tool.completed", toolCallId: requestId, status: result.isError ? "error" : "ok", output },
      { type: "reply", requestId, result },
    ],
  ]
}

/** A call must not run after its turn, as it would if a person allowed it late. */
export const abandon = (hosted: Hosted): Step<Hosted> => [
  { ...hosted, open: hosted.open.filter(({ method }) => method === "tools/list") },
  hosted.open.flatMap((request): Array<Output> =>
    request.method === "tools/call" ? [{ type: "cancel", requestId: request.requestId }, turnAway(request)] : [],
  ),
]
