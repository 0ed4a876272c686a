/**
 * The fake Claude CLI's entry: reads the host's stream-json and plays one turn for each user message. It imports
 * nothing but Node, so that it starts fast, and it trusts its input: a malformed line ends it, as it ends the real one.
 */
import { echo, hasScript, readScript, withoutContext } from "../marker.ts"
import { printResult } from "./output.ts"
import { lifecycle, play, state, type Turn } from "./play.ts"
import { type FakeStartup, type FakeStep, type Fields, STARTUP_VARIABLE } from "./step.ts"
import { answered, args, flag, MODEL, print, sessionId, VERSION, write } from "./wire.ts"

type Request =
  | { subtype: "initialize"; hooks?: { PreToolUse?: Array<{ hookCallbackIds: Array<string> }> } }
  | { subtype: "claim_session"; cwd: string }
  | { subtype: "interrupt"; cancel_queued?: boolean }
  | { subtype: "set_model"; model: string }

type Incoming =
  | { type: "user"; uuid: string; message: { content: string | Array<{ text?: string }> } }
  | { type: "control_request"; request_id: string; request: Request }
  | { type: "control_response"; response: { request_id: string; response?: Fields } }

/** The running turn, then those that wait. */
const turns: Array<Turn> = []
let unclaimed = args.includes("--await-claim")

const stepsOf = ({ prompt }: Turn): ReadonlyArray<FakeStep> => {
  const text = withoutContext(prompt).join("\n")
  return hasScript("@fake", text) ? (readScript("@fake", text) as Array<FakeStep>) : [{ say: echo(text) }]
}

const playTurns = async () => {
  for (let turn = turns[0]; turn; turn = turns[0]) {
    await play(stepsOf(turn), turn)
    turns.shift()
  }
}

const respondTo = (request: Request): Fields => {
  switch (request.subtype) {
    case "initialize": {
      state.hook = request.hooks?.PreToolUse?.[0]?.hookCallbackIds[0]
      return {
        pid: process.pid,
        claude_code_version: VERSION,
        hooks_applied: true,
        hook_on_failure_supported: true,
        account: { tokenSource: "none", apiKeySource: "ANTHROPIC_API_KEY", apiProvider: "firstParty" },
        commands: [],
        agents: [],
        models: [{ value: "default", resolvedModel: MODEL, displayName: "Default", description: "The fake" }],
      }
    }
    case "claim_session": {
      if (!unclaimed) throw new Error("not_a_spare: this process is not waiting for a claim")
      process.chdir(request.cwd)
      unclaimed = false
      return { status: "ok", cwd: request.cwd, session_id: sessionId, sdk_mcp_settled: true }
    }
    case "interrupt": {
      turns[0]?.interrupt.abort()
      const cancelled = request.cancel_queued ? turns.splice(1) : []
      for (const turn of cancelled) lifecycle(turn, "cancelled")
      return { still_queued: turns.slice(1).map((turn) => turn.uuid), cancelled: cancelled.map((turn) => turn.uuid) }
    }
    case "set_model":
      return { model: request.model }
    default:
      return {}
  }
}

const receive = (incoming: Incoming) => {
  if (incoming.type === "control_response") {
    answered(incoming.response.request_id, incoming.response.response)
  } else if (incoming.type === "control_request") {
    const { request_id, request } = incoming
    const respond = (fields: Fields) => print({ type: "control_response", response: { request_id, ...fields } })
    state.requests.push(request)
    try {
      respond({ subtype: "success", response: respondTo(request) })
    } catch (error) {
      respond({ subtype: "error", error: error instanceof Error ? error.message : error })
    }
  } else if (unclaimed) {
    printResult({ subtype: "error_during_execution", is_error: true, errors: ["not_claimed: no claim came first"] })
  } else {
    const { content } = incoming.message
    const prompt = typeof content === "string" ? [content] : content.flatMap((block) => block.text ?? [])
    const turn = { uuid: incoming.uuid, prompt, interrupt: new AbortController() }
    lifecycle(turn, "queued")
    if (turns.push(turn) === 1) void playTurns()
  }
}

if (args.includes("--version")) {
  write(1, `${VERSION} (Claude Code)\n`)
} else {
  const { start = [], resume = [] } = JSON.parse(process.env[STARTUP_VARIABLE] ?? "{}") as FakeStartup
  await play(flag("--resume") === undefined ? start : [...resume, ...start])
  // Not `readline`, which on Node 24 also ends a line at U+2028.
  let rest = ""
  process.stdin.setEncoding("utf8").on("data", (text: string) => {
    const lines = (rest + text).split("\n")
    rest = lines.pop() ?? ""
    for (const line of lines) if (!state.deaf) receive(JSON.parse(line) as Incoming)
  })
}
