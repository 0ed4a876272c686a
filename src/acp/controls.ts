/** The session settings that an editor offers as menus. */
import type { SessionConfigOption, SessionModeState } from "@agentclientprotocol/sdk"
import { Array, Schema, Struct } from "effect"
import type { AgentOffer } from "../domain/provider.ts"
import { Mode, type Session, SessionPatch, Thinking } from "../domain/session.ts"

const DEFAULT_MODEL = "default"

const MODES: Record<Mode, string> = {
  safe: "Reads the workspace, and changes nothing",
  ask: "Asks before each change",
  "accept-edits": "Edits the workspace unasked",
  "allow-all": "Runs everything that no rule denies",
}

interface Controls {
  readonly modes: SessionModeState
  readonly configOptions: Array<SessionConfigOption>
}

type Choice = { readonly id: string; readonly name: string; readonly description?: string }

const menu = (id: string, name: string, category: string, currentValue: string, choices: ReadonlyArray<Choice>) => ({
  type: "select" as const,
  id,
  name,
  category,
  currentValue,
  options: choices.map(({ id: value, ...rest }) => ({ value, ...rest })),
})

const plain = (id: string): Choice => ({ id, name: id })

/** The mode is there twice: older editors know only `modes`. */
export const controlsOf = ({ mode, thinking, model = DEFAULT_MODEL }: Session, offer: AgentOffer): Controls => {
  const availableModes = Mode.literals.map((id) => ({ id, name: id, description: MODES[id] }))
  const models = Array.dedupeWith([...offer.models, plain(DEFAULT_MODEL), plain(model)], (a, b) => a.id === b.id)
  return {
    modes: { currentModeId: mode, availableModes },
    configOptions: [
      menu("mode", "Mode", "mode", mode, availableModes),
      menu("model", "Model", "model", model, models),
      menu("thinking", "Thinking", "thought_level", thinking, Thinking.literals.map(plain)),
    ],
  }
}

const decodePatch = Schema.decodeUnknownEffect(SessionPatch.mapFields(Struct.pick(["mode", "model", "thinking"])), {
  onExcessProperty: "error",
})

export const patchOf = (id: string, value: string | boolean): ReturnType<typeof decodePatch> =>
  decodePatch({ [id]: id === "model" && value === DEFAULT_MODEL ? null : value })
