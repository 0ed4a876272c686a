/** Where a session's Claude keeps its files, as its environment decides. */
import { join } from "node:path"
import type { Effect } from "effect"
import { Settings } from "../../domain/settings.ts"
import type { RunnerConfig } from "../../runner/contract.ts"
import { claudeEnvironment } from "./environment.ts"

interface Folders {
  readonly configuration: string
  /** Holds `<folder>/<session id>/`, with copies of attached images and the output of background tasks. */
  readonly temporary: string
}

export const claudeFolders = (config: RunnerConfig): Effect.Effect<Folders, never, Settings> =>
  Settings.useSync((settings) => {
    const { env } = claudeEnvironment(settings.env, config)
    const temporary = env.CLAUDE_CODE_TMPDIR || env.TMPDIR || env.TMP || env.TEMP || "/tmp"
    return {
      configuration: env.CLAUDE_CONFIG_DIR || join(env.HOME ?? settings.home, ".claude"),
      temporary: join(temporary, `claude-${process.getuid?.()}`),
    }
  })
