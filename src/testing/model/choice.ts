/** Works out which step is due from the history in a request, whichever API it came by. */
import { echo, hasScript } from "../marker.ts"
import { isFault, type Step, stepsIn } from "./step.ts"

export interface Conversation {
  readonly id: string | undefined
  /** The names of the tools on offer. */
  readonly tools: ReadonlyArray<string>
  /** Each reply of the model is one entry. `prompts` holds the texts of any other, less the agent's own notes. */
  readonly history: ReadonlyArray<{ readonly isReply: boolean; readonly prompts: ReadonlyArray<string> }>
}

export type Unscripted = (turn: {
  readonly prompt: string
  readonly tools: ReadonlyArray<string>
}) => ReadonlyArray<Step>

interface Turn {
  /** How many texts stood behind the script when it was first seen. */
  readonly trailing: number
  /** A fault leaves no reply in the history, so its requests are counted here, by step. */
  readonly faults: Array<number>
}

const dueStep = (steps: ReadonlyArray<Step>, replies: number, { faults }: Turn): Step => {
  let ahead = replies
  for (const [index, step] of steps.entries()) {
    if (!isFault(step)) {
      if (ahead-- === 0) return step
    } else if (ahead === 0) {
      faults[index] = (faults[index] ?? 0) + 1
      if (faults[index] <= (step.times ?? Infinity)) return step
    }
  }
  return { text: "done" }
}

export const makeChooser = (
  unscripted: Unscripted = ({ prompt }) => [{ text: echo(prompt) }],
): ((conversation: Conversation) => Step) => {
  const turns = new Map<string, Turn>()

  return ({ id, tools, history }) => {
    const at = history.findLastIndex((entry) => entry.prompts.length > 0)
    const prompts = history[at]?.prompts ?? []
    const replies = history.slice(at + 1).filter((entry) => entry.isReply).length

    const textsBehind = (prompt: string) => prompts.length - 1 - prompts.lastIndexOf(prompt)
    const turnOf = (prompt: string): Turn => {
      const occurrence = history.flatMap((entry) => entry.prompts).filter((text) => text === prompt).length
      const key = JSON.stringify([id, prompt, occurrence])
      const turn = turns.get(key) ?? { trailing: textsBehind(prompt), faults: [] }
      turns.set(key, turn)
      return turn
    }

    // An agent merges a prompt that got no reply into the next, so new text behind a known script is a new turn.
    const scripted = prompts.findLast((text) => hasScript("@mock", text))
    if (scripted !== undefined && textsBehind(scripted) <= turnOf(scripted).trailing) {
      return dueStep(stepsIn(scripted), replies, turnOf(scripted))
    }
    const prompt = prompts.at(-1) ?? ""
    return dueStep(unscripted({ prompt, tools }), replies, turnOf(prompt))
  }
}
