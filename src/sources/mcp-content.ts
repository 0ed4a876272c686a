/** MCP's tools and results in Eyrie's words. */
import type { CallToolResult, ContentBlock, Tool } from "@modelcontextprotocol/client"
import { type Effect, Schema } from "effect"
import { textResult } from "../domain/tool.ts"
import { type Output, type Part, SourceTool } from "./link.ts"

const file = (data: string, mimeType = "application/octet-stream"): Part => ({
  type: "file",
  mimeType,
  bytes: Buffer.from(data, "base64"),
})

const partOf = (block: ContentBlock): Part => {
  switch (block.type) {
    case "text":
      return { type: "text", text: block.text }
    case "image":
    case "audio":
      return file(block.data, block.mimeType)
    case "resource_link":
      return { type: "text", text: `${block.name}: ${block.uri}` }
    case "resource":
      return "text" in block.resource
        ? { type: "text", text: `${block.resource.uri}:\n${block.resource.text}` }
        : file(block.resource.blob, block.resource.mimeType)
  }
}

export const outputOf = ({ content, structuredContent, isError = false }: CallToolResult): Output =>
  content.length === 0 && structuredContent !== undefined
    ? textResult(JSON.stringify(structuredContent), isError)
    : { content: content.map(partOf), isError }

export const toolOf = ({
  name,
  title,
  description,
  inputSchema,
  annotations,
}: Tool): Effect.Effect<SourceTool, Schema.SchemaError> =>
  Schema.decodeUnknownEffect(SourceTool)({
    name,
    description: description ?? title ?? "",
    inputSchema,
    readOnlyHint: annotations?.readOnlyHint ?? false,
  })
