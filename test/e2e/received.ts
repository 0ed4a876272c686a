/** Reads what the scripted model was sent. */
import { Struct } from "effect"
import type { ModelRequest } from "../../src/testing/index.ts"
import { Sandbox } from "../support/sandbox.ts"

interface Block {
  readonly type: string
  readonly text?: string
  readonly cache_control?: unknown
}
type Content = string | ReadonlyArray<Block>

/** Without the cache marker, which moves on with each request. */
const blocksOf = (content: Content) =>
  typeof content === "string"
    ? [{ type: "text", text: content }]
    : content.map((block) => Struct.omit(block, ["cache_control"]))

const textsOf = (blocks: ReadonlyArray<Block>) => blocks.flatMap(({ text }) => text ?? [])

const read = ({ body, tools }: ModelRequest) => {
  const { system, messages } = body as { system: Content; messages: Array<{ role: string; content: Content }> }
  const texts = textsOf(messages.filter(({ role }) => role === "user").flatMap(({ content }) => blocksOf(content)))
  return {
    tools,
    toolDefinitions: body.tools,
    system: textsOf(blocksOf(system)).join("\n"),
    blocks: messages.flatMap(({ content }) => blocksOf(content)),
    /** Of the user's messages. */
    texts,
    typed: texts.filter((text) => !text.startsWith("<")).map((text) => text.trim()),
    /** The word after each `MARK_` anywhere in the request, sorted. */
    marks: (JSON.stringify(body).match(/(?<=MARK_)[a-z]+/g) ?? []).toSorted(),
  }
}

/** The requests of a session's main agent, which the session's id in their context gives away. */
export const received = (sessionId: string) =>
  Sandbox.useSync(({ model }) =>
    model.requests
      .filter(
        ({ path, body }) => !path.includes("count_tokens") && JSON.stringify(body).includes(`Session: ${sessionId}`),
      )
      .map(read),
  )
