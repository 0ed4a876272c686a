import { expect, it } from "@effect/vitest"
import { dollars, duration, inAndOut, spent, withoutColours } from "../../src/console/format.ts"

const none = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, costUsd: 0 }
const used = { ...none, inputTokens: 200, outputTokens: 904, cacheReadTokens: 6000, cacheWriteTokens: 1000 }

it("shows what a session cost, or its tokens if it has no cost", () => {
  expect([{ ...used, costUsd: 1.5 }, used, none].map(spent)).toEqual(["$1.50", "8.1K tokens", ""])
})

it("counts cached tokens as tokens in", () => {
  expect(inAndOut(used)).toBe("7.2K tokens in, 904 out")
})

it("writes amounts, times and terminal output for people", () => {
  expect([0, 0.001, 1234.5].map(dollars)).toEqual(["$0.00", "<$0.01", "$1,234.50"])
  expect([20, 59_600, 3_720_000].map(duration)).toEqual(["1s", "1m 0s", "1h 2m"])
  expect(withoutColours("\u001b[1;31mred\u001b[0m [ok]")).toBe("red [ok]")
})
