import type { Step } from "../runner/protocol.ts"

/** Lifts the step of one part of a protocol's state to a step of the whole. */
export const into = <State, Part extends keyof State>(
  state: State,
  part: Part,
  [value, outputs]: Step<State[Part]>,
): Step<State> => [value === state[part] ? state : { ...state, [part]: value }, outputs]
