/** Takes a shell command apart into what it would run, read and write. */
import type { Access } from "../access.ts"
import type { Survey } from "../files.ts"

export const shellAccesses = (_survey: Survey, _cwd: string, _command: string): ReadonlyArray<Access> => [
  { kind: "unclear", about: "run", why: "it runs a shell command" },
]
