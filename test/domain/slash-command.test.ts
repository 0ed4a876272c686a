import { expect, it } from "@effect/vitest"
import { commandIn } from "../../src/domain/slash-command.ts"

it.each([
  ["/compact ", { command: "compact" }],
  ["/git:review the plan\nand more", { command: "git:review", args: "the plan\nand more" }],
  ["/spec.plan  now", { command: "spec.plan", args: "now" }],
  ["/etc/hosts is wrong", undefined],
  [" /compact", undefined],
])("tells a command from text: %j", (text, command) => {
  expect(commandIn(text)).toEqual(command)
})
