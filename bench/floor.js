// The least that a Node daemon can do and still store each event before a reader sees it. It answers just enough of
// Eyrie's API to stand in its place in a benchmark: no schema, policy, token, lease, index, sync, spare or recovery.
const { spawn } = process.getBuiltinModule("node:child_process")
const { mkdirSync } = process.getBuiltinModule("node:fs")
const { createServer } = process.getBuiltinModule("node:http")
const { DatabaseSync } = process.getBuiltinModule("node:sqlite")
const { json } = process.getBuiltinModule("node:stream/consumers")

const { EYRIE_DATA_DIR: dataDir, EYRIE_CLAUDE_BIN: claude } = process.env
const ARGS = [
  "-p",
  "--input-format=stream-json",
  "--output-format=stream-json",
  "--verbose",
  "--include-partial-messages",
]

mkdirSync(dataDir, { recursive: true })
const database = new DatabaseSync(`${dataDir}/floor.db`)
database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE events (session, seq, json)")
const [begin, insert, commit] = ["BEGIN", "INSERT INTO events VALUES (?, ?, ?)", "COMMIT"].map((sql) =>
  database.prepare(sql),
)

const sessions = []
const pending = []

const commitPending = () => {
  begin.run()
  for (const { session, rows } of pending) for (const row of rows) insert.run(session.id, row.seq, row.json)
  commit.run()
  for (const { session, rows } of pending.splice(0)) {
    session.reader.write(rows.map((row) => `id: ${row.seq}\ndata: ${row.json}\n\n`).join(""))
  }
}

const append = (session, events) => {
  const rows = events.map((event) => ({ seq: ++session.seq, json: JSON.stringify(event) }))
  if (rows.length > 0 && pending.push({ session, rows }) === 1) setImmediate(commitPending)
}

const translate = (lines) => {
  const events = []
  for (const line of lines) {
    const { type, event, message } = JSON.parse(line)
    const text = event?.delta?.text
    if (text && events.at(-1)?.type === "message.delta") events.at(-1).text += text
    else if (text) events.push({ type: "message.delta", channel: "assistant", text })
    else if (type === "assistant") events.push({ type: "message.completed", text: message.content[0].text })
    else if (type === "result") events.push({ type: "run.completed" })
  }
  return events
}

const open = ({ cwd }) => {
  const agent = spawn(claude, ARGS, { cwd, stdio: ["pipe", "pipe", "ignore"] })
  const session = { id: sessions.length, seq: 0, send: (line) => agent.stdin.write(`${JSON.stringify(line)}\n`) }
  let unfinished = ""
  agent.stdout.setEncoding("utf8").on("data", (text) => {
    const lines = (unfinished + text).split("\n")
    unfinished = lines.pop()
    append(session, translate(lines))
  })
  sessions.push(session)
  return session
}

const respond = async (request, response) => {
  const [id, action] = request.url.split("/").slice(3)
  const session = id === undefined ? open(await json(request)) : sessions[id]
  if (action === "events") return (session.reader = response).write(": open\n\n")
  if (action === "interrupt")
    session.send({ type: "control_request", request_id: "1", request: { subtype: "interrupt" } })
  if (action === "inputs") {
    const { text } = await json(request)
    append(session, [{ type: "input.accepted", text }])
    setImmediate(() => session.send({ type: "user", message: { role: "user", content: text } }))
  }
  return response.end(JSON.stringify({ id: session.id }))
}

const server = createServer((request, response) => void respond(request, response))
server.listen(0, "127.0.0.1", () => console.log(`eyrie listening on http://127.0.0.1:${server.address().port}`))
