// A very small coding agent: the Messages API, one tool, and JSON lines on stdio. It keeps no history on disk.
import { exec } from "node:child_process"

// Not `readline`, which also splits at the U+2028 that a JSON string may hold.
async function* linesOf(bytes) {
  const decoder = new TextDecoder()
  let rest = ""
  for await (const chunk of bytes) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n")
    rest = lines.pop()
    yield* lines
  }
}

const stdin = linesOf(process.stdin)
const hear = async () => JSON.parse((await stdin.next()).value ?? process.exit())
const say = (line) => console.log(JSON.stringify(line))
const tools = [{ name: "shell", input_schema: { type: "object", properties: { command: { type: "string" } } } }]
const messages = []

const callModel = async () => {
  const response = await fetch(`${process.env.MODEL_URL}/v1/messages`, {
    method: "POST",
    body: JSON.stringify({ model: "tiny", max_tokens: 4096, stream: true, tools, messages }),
  })
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`)
  const [id, blocks] = [crypto.randomUUID(), []]
  for await (const line of linesOf(response.body)) {
    const { content_block: block, delta, usage } = line.startsWith("data:") ? JSON.parse(line.slice(5)) : {}
    if (block) blocks.push({ ...block, text: "" })
    if (delta?.text || delta?.partial_json) blocks.at(-1).text += delta.text ?? delta.partial_json
    if (delta?.text) say({ type: "text", id, text: delta.text })
    if (usage) say({ type: "tokens", input: usage.input_tokens, output: usage.output_tokens })
  }
  const text = blocks.find((block) => block.type === "text")?.text
  if (text) say({ type: "said", id, text })
  const call = blocks.find((block) => block.type === "tool_use")
  const use = call && { type: "tool_use", id: call.id, name: call.name, input: JSON.parse(call.text) }
  messages.push({ role: "assistant", content: [text && { type: "text", text }, use].filter(Boolean) })
  return use
}

const runShell = async (id, command) => {
  say({ type: "call", id, command })
  const { refusal } = await hear()
  const output = refusal ?? (await new Promise((resolve) => exec(command, (_, out, err) => resolve(out + err))))
  say({ type: "result", id, output })
  return output
}

const runTool = async ({ id, name, input }) => {
  const content = name === "shell" ? await runShell(id, input.command) : "There is no such tool."
  messages.push({ role: "user", content: [{ type: "tool_result", tool_use_id: id, content }] })
}

say({ type: "hello", id: crypto.randomUUID() })
while (true) {
  messages.push({ role: "user", content: (await hear()).prompt })
  try {
    for (let use = await callModel(); use; use = await callModel()) await runTool(use)
    say({ type: "done" })
  } catch (error) {
    say({ type: "done", error: error.message })
  }
}
