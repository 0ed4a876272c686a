// One turn through the plain client, with no Effect. Needs a running daemon, and EYRIE_URL and EYRIE_TOKEN.
// Prints: The run completed
import { createClient } from "eyrie/client"

const eyrie = createClient({ url: process.env.EYRIE_URL ?? "http://127.0.0.1:7477", token: process.env.EYRIE_TOKEN })
const session = await eyrie.sessions.create({ cwd: process.cwd() })

for await (const event of eyrie.sessions.run(session.id, { text: "What is in this folder?" })) {
  if (event.type === "message.delta" && event.channel === "assistant") process.stdout.write(event.text)
  if (event.type === "approval.requested") await eyrie.approvals.answer(event.approvalId, { decision: "deny" })
  if (event.type === "run.completed") console.log(`\nThe run ${event.status}.`)
}
