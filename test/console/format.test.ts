import { expect, it } from "@effect/vitest"
import { inAndOut, spent } from "../../src/console/format.ts"

const none = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, costUsd: 0 }
const used = { ...none, inputTokens: 200, outputTokens: 904, cacheReadTokens: 6000, cacheWriteTokens: 1000 }

it("shows what a session cost, or its tokens if it has no cost", () => {
  expect([{ ...used, costUsd: 1.5 }, used, none].map(spent)).toEqual(["$1.50", "8.1K tokens", ""])
})

it("counts cached tokens as tokens in", () => {
  expect(inAndOut(used)).toBe("7.2K tokens in, 904 out")
})
