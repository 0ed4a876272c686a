/** Looks for a credential without starting Claude, so that a new session can be warned that it has none. */
import { join } from "node:path"
import { Effect, FileSystem } from "effect"
import type { Environment } from "../../domain/settings.ts"
import { isCredential } from "./access.ts"
import { claudeEnvironment, type Config } from "./environment.ts"

/** Files in which the CLI keeps a login, each with the words that show one. On macOS the token is in the keychain. */
const logins = ({ CLAUDE_CONFIG_DIR, HOME = "" }: Environment) => {
  const configDir = CLAUDE_CONFIG_DIR || join(HOME, ".claude")
  return [
    { file: join(configDir, ".credentials.json"), sign: /"claudeAiOauth"/ },
    { file: join(CLAUDE_CONFIG_DIR || HOME, ".claude.json"), sign: /"(oauthAccount|primaryApiKey)"/ },
    {
      file: join(configDir, "settings.json"),
      sign: /"(apiKeyHelper|ANTHROPIC_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_USE_\w+)"/,
    },
  ]
}

/** Whether a turn would have some credential to try. Only a call can tell whether it is good. */
export const hasCredential = Effect.fnUntraced(function* (
  daemonEnv: Environment,
  config: Config,
): Effect.fn.Return<boolean, never, FileSystem.FileSystem> {
  const { env } = claudeEnvironment(daemonEnv, config)
  if (Object.keys(env).some(isCredential)) return true
  const fs = yield* FileSystem.FileSystem
  for (const { file, sign } of logins(env)) {
    if (sign.test(yield* Effect.orElseSucceed(fs.readFileString(file), () => ""))) return true
  }
  return false
})
