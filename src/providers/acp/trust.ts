/** ACP cannot tell an agent to ignore a workspace's configuration, so Eyrie does not start it where that is not trusted. */
import { join } from "node:path"
import { Effect, FileSystem, Option } from "effect"
import { AgentError } from "../../domain/errors.ts"
import { Settings } from "../../domain/settings.ts"
import type { RunnerConfig } from "../../runner/contract.ts"
import { withAncestors } from "../ancestors.ts"

/** Agents also look in the folders above. What is in the home folder is the user's own. */
export const checkTrust: (
  config: Pick<RunnerConfig, "cwd" | "trustWorkspace">,
  names: ReadonlyArray<string>,
) => Effect.Effect<void, AgentError, Settings | FileSystem.FileSystem> = Effect.fnUntraced(function* (
  { cwd, trustWorkspace },
  names,
) {
  if (trustWorkspace) return
  const fs = yield* FileSystem.FileSystem
  const real = (path: string) => Effect.orElseSucceed(fs.realPath(path), () => path)
  const home = yield* real((yield* Settings).home)
  const folders = [...withAncestors(cwd), ...withAncestors(yield* real(cwd))].filter((folder) => folder !== home)
  const found = yield* Effect.findFirst(
    folders.flatMap((folder) => names.map((name) => join(folder, name))),
    (path) => Effect.orElseSucceed(fs.exists(path), () => false),
  )
  if (Option.isNone(found)) return
  yield* new AgentError({
    kind: "configuration",
    code: "workspace_untrusted",
    message: `The agent could run code from ${found.value}. Set \`trustWorkspace\` if you trust it, or remove it.`,
  })
})
