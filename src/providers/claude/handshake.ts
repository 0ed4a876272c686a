/** The first words to a process. A spare is initialized with no session in mind, and learns of one from its claim. */
import { SESSION_TOOL_SERVER } from "../../domain/tool.ts"
import type { RunnerConfig } from "../../runner/contract.ts"
import type { Output } from "../../runner/protocol.ts"
import { request, requestLine } from "./control.ts"
import { manifest } from "./host-tools.ts"
import { HOOKS } from "./permissions.ts"

// `perTaskStopAffordance` lets sub-agents in the background outlive an interrupt, as shell tasks do.
const INITIALIZE = { subtype: "initialize", hooks: HOOKS, perTaskStopAffordance: true }

/** It connects to the session tools while it waits, which would otherwise delay the first turn. */
export const spareGreeting = ({ tuning: { sessionTools = [] } }: RunnerConfig): ReadonlyArray<object> => [
  requestLine("initialize", {
    ...INITIALIZE,
    ...(sessionTools.length > 0 && {
      sdkMcpServers: [SESSION_TOOL_SERVER],
      sdkMcpServerManifests: { [SESSION_TOOL_SERVER]: manifest(SESSION_TOOL_SERVER, sessionTools) },
    }),
  }),
]

export const initialize = ({ systemPrompt: { text, replace }, tuning }: RunnerConfig): Output =>
  request("initialize", {
    ...INITIALIZE,
    sdkMcpServers: tuning.toolServers,
    ...(replace ? { systemPrompt: [text] } : text && { appendSystemPrompt: text }),
  })

export const claim = ({ cwd, systemPrompt, tuning }: RunnerConfig): Output =>
  request("claim", {
    subtype: "claim_session",
    cwd,
    append_system_prompt: systemPrompt.text,
    sdk_mcp_servers: tuning.toolServers,
  })

/** A claim cannot replace the system prompt, and a trusted folder's own configuration is read only at the start. */
export const canUseSpare = ({ purpose, systemPrompt, trustWorkspace }: RunnerConfig): boolean =>
  purpose === "session" && !systemPrompt.replace && !trustWorkspace
