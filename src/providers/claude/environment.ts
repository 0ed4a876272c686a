/** Claude's whole environment: Claude's own settings, the session's variables, and one credential. */
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import type { Environment } from "../../domain/settings.ts"
import { pickVariables, variableNames } from "../../domain/variables.ts"
import type { RunnerConfig } from "../../runner/contract.ts"
import type { CommandLine } from "../../runner/protocol.ts"
import { defaultAccess, isCredential, storedAccess } from "./access.ts"

/** An allow-list: a daemon that was started from inside Claude also holds what that Claude sets for its children. */
const isSetting = variableNames(`
  CLAUDE_CONFIG_DIR CLAUDE_CODE_TMPDIR CLAUDE_CODE_SHELL CLAUDE_CODE_CERT_STORE CLAUDE_CODE_CLIENT_CERT
  CLAUDE_CODE_CLIENT_KEY CLAUDE_CODE_CLIENT_KEY_PASSPHRASE CLAUDE_CODE_MAX_RETRIES CLAUDE_CODE_MAX_OUTPUT_TOKENS
  CLAUDE_CODE_SUBAGENT_MODEL CLAUDE_CODE_AUTO_COMPACT_WINDOW CLAUDE_AUTOCOMPACT_PCT_OVERRIDE
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS CLAUDE_CODE_DISABLE_AUTO_MEMORY
  CLAUDE_CODE_DISABLE_1M_CONTEXT DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DISABLE_AUTOUPDATER DISABLE_AUTO_COMPACT
  DISABLE_PROMPT_CACHING* DO_NOT_TRACK ENABLE_TOOL_SEARCH USE_BUILTIN_RIPGREP API_TIMEOUT_MS MAX_MCP_OUTPUT_TOKENS
  BASH_DEFAULT_TIMEOUT_MS BASH_MAX_TIMEOUT_MS BASH_MAX_OUTPUT_LENGTH ANTHROPIC_BETAS
`)

/** Names of models and extra headers suit one endpoint only, so they are a part of the default connection. */
const isOfDefault = variableNames(`
  ANTHROPIC_MODEL ANTHROPIC_SMALL_FAST_MODEL ANTHROPIC_DEFAULT_*_MODEL ANTHROPIC_CUSTOM_HEADERS ANTHROPIC_BASE_URL
`)

/** The clouds' own keys. The CLI hides a model's key from its shell, but not these. */
const isCloudSecret = variableNames(`
  AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_CONTAINER_AUTHORIZATION_TOKEN
  AZURE_CLIENT_SECRET AZURE_CLIENT_CERTIFICATE_PASSWORD AZURE_PASSWORD
`)

/** Has the shell unset them before each command, but for those that the session gave it on purpose. */
const withholding = (variables: Environment, sessionEnv: Environment): Environment => {
  const secrets = pickVariables(variables, (name) => isCloudSecret(name) && variables[name] !== sessionEnv[name])
  if (Object.keys(secrets).length === 0) return {}
  return {
    CLAUDE_ENV_FILE: join(dirname(createRequire(import.meta.url).resolve("eyrie/package.json")), "bin", "withhold.sh"),
    WITHHELD_VARIABLES: Object.keys(secrets).join(" "),
    SESSION_ENV_FILE: sessionEnv.CLAUDE_ENV_FILE,
  }
}

export type Config = Pick<RunnerConfig, "env" | "credential" | "longContext" | "purpose">

export const claudeEnvironment = (
  daemonEnv: Environment,
  { env: sessionEnv, credential, longContext, purpose }: Config,
): Pick<CommandLine, "env" | "secret"> => {
  const isDefault = credential.kind === "default"
  const access = isDefault ? defaultAccess(daemonEnv, sessionEnv) : storedAccess(daemonEnv, credential)
  const env = {
    // The CLI's own ten retries take minutes.
    ...(purpose === "completion" && { CLAUDE_CODE_MAX_RETRIES: "2" }),
    ...pickVariables(daemonEnv, (name) => isSetting(name) || (isDefault && isOfDefault(name))),
    ...pickVariables(sessionEnv, (name) => !isCredential(name)),
    ...access?.variables,
    ...(access && withholding(access.variables, sessionEnv)),
    ...(longContext !== undefined && { CLAUDE_CODE_DISABLE_1M_CONTEXT: longContext ? undefined : "1" }),
  }
  return { env: pickVariables(env, () => true), ...(access?.secret && { secret: access.secret }) }
}
