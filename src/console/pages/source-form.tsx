/** The fields that define a source, and the definition that they give. */
import { type FC, useState } from "react"
import type { SourceAuth, SourceDefinition } from "../../domain/source.ts"
import { ChoiceField, Field, LinesField, Tick } from "../ui/controls.tsx"
import { filled, listOf, textOf } from "../ui/form-data.ts"

type Kind = SourceDefinition["kind"]

export const SOURCE_KINDS: Readonly<Record<Kind, string>> = {
  "mcp-http": "MCP server over HTTP",
  "mcp-stdio": "MCP server as a command",
  "mcp-sse": "MCP server over SSE",
  rest: "REST API",
  folder: "Folder",
}

const AUTH = { "": "None", oauth: "OAuth", bearer: "Bearer token", basic: "User name and password" }

export const definitionOf = (form: FormData): SourceDefinition => {
  const kind = textOf(form, "kind") as Kind
  const common = { name: textOf(form, "name"), default: form.has("default"), ...filled(form, ["description"]) }
  if (kind === "folder") return { ...common, kind, path: textOf(form, "path") }
  if (kind === "mcp-stdio")
    return { ...common, kind, command: textOf(form, "command"), args: listOf(form, "args", "\n") }
  const auth = textOf(form, "auth")
  return { ...common, kind, url: textOf(form, "url"), ...(auth && { auth: { kind: auth } as SourceAuth }) }
}

const Address: FC<{ kind: Kind }> = ({ kind }) => {
  if (kind === "folder") return <Field name="path" label="Path" placeholder="/path/to/notes" required />
  return kind === "mcp-stdio" ? (
    <>
      <Field name="command" label="Command" placeholder="npx" required />
      <LinesField name="args" label="Arguments, one on each line" rows={3} />
    </>
  ) : (
    <>
      <Field name="url" label="URL" type="url" placeholder="https://mcp.example.com/mcp" required />
      <ChoiceField name="auth" label="Authentication" options={AUTH} />
    </>
  )
}

export const SourceFields: FC = () => {
  const [kind, setKind] = useState<Kind>("mcp-http")
  return (
    <>
      <Field name="name" label="Name" placeholder="docs" required />
      <ChoiceField
        name="kind"
        label="Kind"
        options={SOURCE_KINDS}
        onChange={({ target }) => setKind(target.value as Kind)}
      />
      <Address key={kind} kind={kind} />
      <Field name="description" label="Description" placeholder="Tells the model what it is for" />
      <Tick name="default" label="Give it to new sessions" />
    </>
  )
}
