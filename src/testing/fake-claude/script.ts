/** The test's side of the fake Claude CLI: where it is, and how to script it. */
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import { writeScript } from "../marker.ts"
import { type FakeStartup, type FakeStep, STARTUP_VARIABLE } from "./step.ts"

const packageRoot = dirname(createRequire(import.meta.url).resolve("eyrie/package.json"))

/** The executable, for `EYRIE_CLAUDE_BIN`. It needs `node` on its PATH. */
export const fakeClaudePath: string = join(packageRoot, "bin", "fake-claude.js")

/** The text to put in a prompt so that the fake plays `steps`. */
export const fakeScript = (steps: ReadonlyArray<FakeStep>): string => writeScript("@fake", steps)

/** A session's `env` that makes the fake play steps as it starts. */
export const fakeStartup = (startup: FakeStartup): Record<string, string> => ({
  [STARTUP_VARIABLE]: JSON.stringify(startup),
})

const NOT_FOUND = "No conversation found with session ID: 00000000-0000-4000-8000-000000000000"

/** What the real CLI does when the conversation to resume is gone. */
export const resumeNotFound: ReadonlyArray<FakeStep> = [
  { stderr: `${NOT_FOUND}\n` },
  {
    line: {
      type: "result",
      subtype: "error_during_execution",
      is_error: true,
      errors: [NOT_FOUND],
      startup_failure_reason: "resume_target_not_found",
    },
  },
  { exit: 1 },
]
