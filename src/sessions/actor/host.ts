/** What a session's agent may ask of Eyrie: a verdict on a call, and the tools that Eyrie runs for it. */
import { Effect } from "effect"
import { captureServices } from "../../domain/capture.ts"
import { hostToolName, textResult } from "../../domain/tool.ts"
import type { Prompts } from "../../prompt/prompts.ts"
import type { AgentHost, PendingCall } from "../../runner/contract.ts"
import { Records } from "../../store/records.ts"
import { Caller } from "../../tools/caller.ts"
import { Toolbox } from "../../tools/toolbox.ts"
import { Message, placed } from "../work.ts"
import type { Core } from "./core.ts"
import type { Gate } from "./gate.ts"
import { compose } from "./prepare.ts"

export type HostServices = Toolbox | Records | Prompts

export const makeHost = Effect.fnUntraced(function* (
  core: Core,
  gate: Gate,
): Effect.fn.Return<AgentHost, never, HostServices> {
  const { journal, agent, act, post, dispatch } = core
  const withServices = yield* captureServices<HostServices>()
  const toolbox = yield* Toolbox
  const records = yield* Records

  /** For an agent that cannot be steered itself: the waiting steers go along with a tool's result. */
  const takeSteers = Effect.gen(function* () {
    const { phase } = journal.work
    const texts: Array<string> = []
    for (const inputId of phase._tag === "Working" && phase.stopping === undefined ? phase.steers : []) {
      const prompt = yield* compose(core, yield* records.input(journal.session.id, inputId), [])
      if (!("content" in prompt) || !prompt.content.every((block) => block.type === "text")) continue
      texts.push(...prompt.content.map((block) => block.text))
      yield* dispatch(Message.Steered({ inputId }))
    }
    return texts.length === 0 ? undefined : `The user has just added this:\n${texts.join("\n")}`
  }).pipe(withServices, act)

  const check = Effect.fnUntraced(function* (pending: PendingCall) {
    const verdict = yield* gate.check(pending)
    if (verdict.decision !== "allow" || (yield* agent.provider).capabilities.steer !== "emulated") return verdict
    const context = yield* takeSteers
    return context === undefined ? verdict : { ...verdict, context }
  }, Effect.orDie)

  const callTool: AgentHost["callTool"] = Effect.fnUntraced(function* (call) {
    const { toolCallId, server, tool, input } = call
    const permission = yield* gate.admit({
      toolCallId,
      call: { name: hostToolName(server, tool), input, action: { kind: "unknown" } },
    })
    if (permission.decision === "deny") return textResult(permission.reason, true)
    return yield* Effect.provideService(toolbox.call({ ...call, input: permission.input ?? input }), Caller, {
      session: journal.session,
      ask: (request) => gate.askPerson({ ...request, toolCallId }),
      emit: (event) => post(Effect.sync(() => journal.add(placed(journal.work, event)))),
    })
  })

  return { check, listTools: (server) => Effect.suspend(() => toolbox.list(journal.session, server)), callTool }
})
