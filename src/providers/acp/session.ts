/** Pure: the agent's session. The handshake, and the options by which its model and its thinking are chosen. */
import { Option, Schema } from "effect"
import { notice } from "../../domain/events.ts"
import type { AgentOffer } from "../../domain/provider.ts"
import { Thinking } from "../../domain/session.ts"
import type { ResumeHandle, RunnerConfig, Tuning } from "../../runner/contract.ts"
import type { Output } from "../../runner/protocol.ts"
import { failure } from "../failures.ts"
import { request } from "../json-rpc.ts"
import type { McpAddress } from "../mcp-loopback.ts"
import type { AgentCapabilities, ConfigOption, Reply } from "./wire.ts"

const Handle = Schema.Struct({
  sessionId: Schema.String,
  /** What the agent last said that the session has cost. */
  totalCostUsd: Schema.Finite,
  /** The digest of the system prompt that the conversation holds. */
  briefed: Schema.String,
})
export type Handle = typeof Handle.Type

export const readHandle = (handle: ResumeHandle | undefined): Handle | undefined =>
  Option.getOrUndefined(Schema.decodeUnknownOption(Handle)(handle))

export interface Setup {
  readonly config: Pick<RunnerConfig, "cwd" | "tuning" | "systemPrompt" | "additionalDirectories" | "purpose">
  readonly resume: Handle | undefined
  readonly address: McpAddress
  readonly mustAsk: boolean
}

const VERSION = 1

/** Eyrie offers no files and no terminals: the agent uses its own. */
export const initialize: Output = request("initialize", "initialize", {
  protocolVersion: VERSION,
  clientCapabilities: {},
})

export const openSession = (
  { config, resume, address }: Setup,
  { protocolVersion, agentCapabilities: can }: Extract<Reply, { id: "initialize" }>["result"],
): ReadonlyArray<Output> => {
  if (protocolVersion !== VERSION) {
    const message = `The agent speaks version ${protocolVersion} of ACP, and Eyrie version ${VERSION}.`
    return [{ type: "fatal", error: { kind: "unsupported", code: "protocol_unsupported", message } }]
  }
  const { cwd, tuning, additionalDirectories } = config
  const headers = [{ name: "Authorization", value: address.authorization }]
  const served = can?.mcpCapabilities?.http ? tuning.toolServers : []
  const params = {
    cwd,
    mcpServers: served.map((name) => ({ type: "http", name, url: address.url + name, headers })),
    ...(can?.sessionCapabilities?.additionalDirectories ? { additionalDirectories } : {}),
  }
  const warnings =
    served.length < tuning.toolServers.length
      ? [
          notice(
            "warning",
            "host_tools_unsupported",
            "The agent takes no MCP servers over HTTP, so it has no session tools and no sources.",
          ),
        ]
      : []
  if (resume === undefined) return [...warnings, request("new", "session/new", params)]
  const method = resumeMethod(can)
  return method
    ? [...warnings, request("resume", method, { ...params, sessionId: resume.sessionId })]
    : [{ type: "fatal", error: failure("resume_failed", "The agent can neither resume nor load a session") }]
}

const resumeMethod = (can: AgentCapabilities | null | undefined): string | undefined => {
  if (can?.sessionCapabilities?.resume) return "session/resume"
  return can?.loadSession ? "session/load" : undefined
}

const choicesOf = (option: ConfigOption | undefined): AgentOffer["models"] =>
  (option?.options ?? [])
    .flatMap((choice) => ("value" in choice ? choice : choice.options))
    .map(({ value, name }) => ({ id: value, name }))

const optionFor = (options: ReadonlyArray<ConfigOption>, category: Knob) =>
  options.find((option) => option.category === category)

export const modelsIn = (options: ReadonlyArray<ConfigOption>): AgentOffer["models"] =>
  choicesOf(optionFor(options, "model"))

/** The most that is no more than was asked for. ACP has no fixed names for these levels. */
const effortFor = (thinking: Thinking, choices: AgentOffer["models"]): string | undefined =>
  [
    ...Thinking.literals.slice(0, Thinking.literals.indexOf(thinking) + 1).toReversed(),
    "none",
    "minimal",
    "default",
  ].find((level) => choices.some(({ id }) => id === level))

export type Knob = "model" | "thought_level"

/** The model comes first, since the levels depend on it. */
export const knobs: ReadonlyArray<Knob> = ["model", "thought_level"]

/** The request that sets one option, if it is not as the tuning wants it. */
export const turnKnob = (
  knob: Knob,
  { sessionId, options }: { readonly sessionId: string; readonly options: ReadonlyArray<ConfigOption> },
  { model, thinking }: Tuning,
): Output | undefined => {
  const option = optionFor(options, knob)
  const value = knob === "model" ? model : effortFor(thinking, choicesOf(option))
  if (value === undefined || value === option?.currentValue) return undefined
  return option
    ? request("tune", "session/set_config_option", { sessionId, configId: option.id, value })
    : {
        type: "fatal",
        error: {
          kind: "unsupported",
          code: "model_unsupported",
          message:
            "The agent offers no choice of model. Leave `model` out, and set it in the agent's own configuration.",
        },
      }
}
