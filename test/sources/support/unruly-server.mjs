// An MCP server on stdio that misbehaves on demand. It notes its starts, calls and cancellations in the file $JOURNAL.
import { spawn } from "node:child_process"
import { appendFileSync, existsSync } from "node:fs"
import { createInterface } from "node:readline"

const { JOURNAL, API_TOKEN } = process.env
const note = (line) => appendFileSync(JOURNAL, `${line}\n`)
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }))
const text = (value) => ({ content: [{ type: "text", text: String(value) }] })
const die = () => {
  console.error(`fatal: ${API_TOKEN} was refused`)
  process.exit(3)
}

note("start")
if (existsSync(`${JOURNAL}.broken`)) die()
console.log("Unruly server 1.0 is ready")

let waiting
// A tool that gives nothing never answers.
const tools = {
  pid: () => text(process.pid),
  say: ({ words }) => text(words),
  give: (result) => result,
  crash: die,
  wait: (_, id) => void (waiting = id),
  report: () => (send({ method: "notifications/progress", params: { progressToken: waiting, progress: 1 } }), text("")),
  finish: () => (send({ id: waiting, result: text("finished") }), text("")),
  freeze: () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  print: ({ line }) => console.log(line),
  chat: () => (console.log({ level: "info" }), text("answered")),
  orphan: () => text(spawn("sleep", ["600"], { detached: true, stdio: "ignore" }).pid),
  grow: () => {
    tools.grown = () => text("new")
    send({ method: "notifications/tools/list_changed" })
    return text("grew")
  },
  "files.read": () => text("dotted"),
  files_read: () => text("plain"),
}

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: "unruly", version: "1" },
  }),
  ping: () => ({}),
  "notifications/cancelled": () => note("cancelled"),
  "tools/list": ({ cursor = "0" }) => {
    const names = Object.keys(tools)
    const next = Number(cursor) + 5
    const page = names.slice(Number(cursor), next).map((name) => ({
      name,
      description: `Uses ${API_TOKEN}`,
      inputSchema: { type: "object" },
      annotations: { readOnlyHint: name === "pid" },
    }))
    return { tools: page, ...(next < names.length && { nextCursor: String(next) }) }
  },
  "tools/call": ({ name, arguments: input }, id) => (note(name), tools[name](input, id)),
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params = {} } = JSON.parse(line)
  const result = methods[method]?.(params, id)
  if (result) send({ id, ...(result.error ? result : { result }) })
}
