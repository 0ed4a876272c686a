/** The commands and models in the answer to `initialize`. */
import type { AgentOffer } from "../../domain/provider.ts"
import type { LineOf } from "./wire.ts"

/** These change settings behind the session's back, or serve only the CLI's own terminal. */
const WITHHELD =
  /^(__.*|auto-mode-setup|autocompact|color|config|effort|fast|focus|heapdump|list-agents|loop|mcp|model|output-style|rename|workflow-launch-exec)$/

export const offerOf = (response: LineOf<"control_response">["response"]["response"]): AgentOffer => ({
  commands: (response?.commands ?? [])
    .filter(({ name }) => !WITHHELD.test(name))
    .map(({ name, description, argumentHint }) => ({
      name,
      description: description ?? "",
      ...(argumentHint && { argumentHint }),
    })),
  models: (response?.models ?? []).map(({ value, displayName }) => ({ id: value, name: displayName ?? value })),
})
