/** The ways in which a turn fails, in the same codes for every agent, and with a message that says what to do. */
import type { Failure } from "../domain/errors.ts"

const advice = {
  not_logged_in: [
    "configuration",
    "Log in with the agent's own CLI, set its API key, or give the session a connection.",
  ],
  invalid_credential: ["configuration", "The API refused the credential. Check the key or token, or log in again."],
  billing: ["configuration", "Check the account's plan and credit."],
  unknown_model: ["configuration", "Choose another model for the session."],
  policy_not_enforced: ["configuration", "No turn is run without it."],
  prompt_too_long: ["runtime", "It does not fit even after compaction. Send less, or fork from an earlier message."],
  usage_limit: ["runtime", "Wait for the limit to reset, or use another connection."],
  rate_limited: ["runtime", "Send the input again later."],
  overloaded: ["runtime", "The API is overloaded. Send the input again later, or choose another model."],
  api_unavailable: ["runtime", "Check the network and the base URL, then send the input again."],
  max_turns: ["runtime", "Raise `maxTurns`, or send another input to go on."],
  resume_failed: ["runtime", "The agent cannot resume its conversation."],
  api_error: ["runtime", ""],
  agent_error: ["runtime", ""],
} as const satisfies Record<string, readonly [Failure["kind"], string]>

export type FailureCode = keyof typeof advice

export const failure = (code: FailureCode, detail: string): Failure => {
  const [kind, whatToDo] = advice[code]
  return { kind, code, message: [detail.trim().replace(/\.?$/, "."), whatToDo].join(" ").trim() }
}

/** The first that matches counts. */
const signs: ReadonlyArray<readonly [FailureCode, RegExp]> = [
  ["prompt_too_long", /prompt is too long|context.(length|window)|maximum context|too many tokens/i],
  ["billing", /\b402\b|credit balance|insufficient.quota|billing/i],
  ["usage_limit", /usage.limit/i],
  ["invalid_credential", /\b40[13]\b|authentication|unauthori[sz]ed|(invalid|incorrect) (x-)?api.key/i],
  ["unknown_model", /\b404\b|model.not.found/i],
  ["rate_limited", /\b429\b|rate.limit/i],
  ["overloaded", /\b529\b|overloaded/i],
  ["api_unavailable", /\b5\d\d\b|connection error|fetch failed|ECONN|ENOTFOUND|timed out|terminated|stream ended/i],
  ["api_error", /\b4\d\d\b/],
]

/** For an agent that reports a failed model call only as text. */
export const failureIn = (text: string): Failure =>
  failure(signs.find(([, sign]) => sign.test(text))?.[0] ?? "agent_error", text)
