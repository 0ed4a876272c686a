import { expect, it } from "vitest"
import { failureIn } from "../../src/providers/failures.ts"

it.for([
  ['400 {"error":{"message":"prompt is too long: 250000 tokens > 200000 maximum"}}', "prompt_too_long"],
  ['400 {"error":{"message":"Your credit balance is too low"}}', "billing"],
  ['400 {"error":{"message":"max_tokens: 500 is too small"}}', "api_error"],
  ["mock API error (401): Incorrect API key", "invalid_credential"],
  ["AccessDeniedException: No.", "invalid_credential"],
  ['404 {"error":{"type":"not_found_error"}}', "unknown_model"],
  ['429 {"error":{"message":"Used 401 of 500. See the billing page."}}', "rate_limited"],
  ['529 {"error":{"type":"overloaded_error"}}', "overloaded"],
  ["503 Service Unavailable", "api_unavailable"],
  ["terminated: other side closed (UND_ERR_SOCKET)", "api_unavailable"],
  ["Something odd", "agent_error"],
])("reads %s as %s", ([text = "", code]) => {
  expect(failureIn(text).code).toBe(code)
})
