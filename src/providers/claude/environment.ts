/**
 * Claude's whole environment: the session's variables, Claude's own settings, and exactly one credential, because the
 * CLI chooses among several without a word.
 */
import { join } from "node:path"
import { Effect, FileSystem, Redacted } from "effect"
import type { StoredCredential } from "../../domain/connection.ts"
import type { Environment } from "../../domain/settings.ts"
import { pickVariables, variableNames } from "../../domain/variables.ts"
import type { RunnerConfig } from "../../runner/contract.ts"
import type { CommandLine } from "../../runner/protocol.ts"
import { awsIdentity } from "../aws.ts"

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

/** In the order in which the CLI prefers them, each with what its cloud's SDK reads. */
const clouds = {
  CLAUDE_CODE_USE_BEDROCK: variableNames("AWS_* ANTHROPIC_BEDROCK_* CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
  CLAUDE_CODE_USE_FOUNDRY: variableNames("AZURE_* ANTHROPIC_FOUNDRY_* CLAUDE_CODE_SKIP_FOUNDRY_AUTH"),
  CLAUDE_CODE_USE_VERTEX: variableNames(`
    CLOUD_ML_REGION VERTEX_REGION_* ANTHROPIC_VERTEX_* GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_PROJECT
    GCLOUD_PROJECT CLOUDSDK_CONFIG CLAUDE_CODE_SKIP_VERTEX_AUTH
  `),
}

const isCloudKey = variableNames("AWS_BEARER_TOKEN_BEDROCK ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_AUTH_TOKEN")

const isCredential = variableNames(`
  ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_* CLAUDE_CODE_*_FILE_DESCRIPTOR
  ${Object.keys(clouds).join(" ")}
`)

/** Variables to lay over the rest, where `undefined` removes one, and what to write to descriptor 3. */
interface Access {
  readonly variables: Environment
  readonly secret?: Redacted.Redacted
}

/** Makes the CLI keep the credential from its shell, and ignore any other that a settings file names. */
const managed = { CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: "1" }

const byApiKey = (secret: Redacted.Redacted): Access => ({
  variables: { CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR: "3" },
  secret,
})
const byOAuth = (secret: Redacted.Redacted): Access => ({
  variables: { CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR: "3" },
  secret,
})
/** The CLI has no descriptor form for a gateway's token. */
const byBearer = (token: string): Access => ({ variables: { ...managed, ANTHROPIC_AUTH_TOKEN: token } })

/** The one credential that the CLI would choose among these variables, if there is any. */
const findAccess = (env: Environment): Access | undefined => {
  const cloud = Object.entries(clouds).find(([flag]) => /^(1|true|yes|on)$/i.test(env[flag] ?? ""))
  if (cloud) {
    const [flag, isOfCloud] = cloud
    const variables = { ...pickVariables(env, isOfCloud), [flag]: "1" }
    return { variables: Object.keys(variables).some(isCloudKey) ? { ...variables, ...managed } : variables }
  }
  if (env.ANTHROPIC_AUTH_TOKEN) return byBearer(env.ANTHROPIC_AUTH_TOKEN)
  if (env.ANTHROPIC_API_KEY) return byApiKey(Redacted.make(env.ANTHROPIC_API_KEY))
  if (env.CLAUDE_CODE_OAUTH_TOKEN) return byOAuth(Redacted.make(env.CLAUDE_CODE_OAUTH_TOKEN))
  return undefined
}

/** A credential among the session's own variables comes before the daemon's. */
const defaultAccess = (daemonEnv: Environment, sessionEnv: Environment): Access | undefined =>
  findAccess({ ...pickVariables(daemonEnv, (name) => !isCredential(name)), ...sessionEnv }) ??
  findAccess({ ...daemonEnv, ...sessionEnv })

const storedAccess = (daemonEnv: Environment, credential: StoredCredential): Access => {
  // The daemon's base URL is the machine's way to Anthropic, unless it comes with a gateway's token.
  const inheritedUrl = daemonEnv.ANTHROPIC_AUTH_TOKEN ? undefined : daemonEnv.ANTHROPIC_BASE_URL
  const at = (baseUrl: string | undefined, access: Access): Access => ({
    ...access,
    variables: { ...access.variables, ...managed, ANTHROPIC_BASE_URL: baseUrl ?? inheritedUrl },
  })
  switch (credential.kind) {
    case "login": {
      const { configDir } = credential
      return { variables: { ANTHROPIC_BASE_URL: inheritedUrl, ...(configDir && { CLAUDE_CONFIG_DIR: configDir }) } }
    }
    case "api-key":
      return at(credential.baseUrl, byApiKey(credential.apiKey))
    case "oauth":
      return at(credential.baseUrl, byOAuth(credential.token))
    case "gateway":
      return at(credential.baseUrl, byBearer(Redacted.value(credential.token)))
    case "bedrock":
      return {
        variables: {
          ...managed,
          ...awsIdentity(daemonEnv, credential),
          CLAUDE_CODE_USE_BEDROCK: "1",
          ANTHROPIC_BEDROCK_BASE_URL: credential.baseUrl,
          AWS_REGION: credential.region,
        },
      }
    case "vertex":
      return {
        variables: {
          ...managed,
          CLAUDE_CODE_USE_VERTEX: "1",
          ANTHROPIC_VERTEX_BASE_URL: credential.baseUrl,
          CLOUD_ML_REGION: credential.region,
          ANTHROPIC_VERTEX_PROJECT_ID: credential.project,
          GOOGLE_APPLICATION_CREDENTIALS: credential.credentialsFile ?? daemonEnv.GOOGLE_APPLICATION_CREDENTIALS,
        },
      }
  }
}

type Config = Pick<RunnerConfig, "env" | "credential" | "longContext" | "purpose">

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
    ...(longContext !== undefined && { CLAUDE_CODE_DISABLE_1M_CONTEXT: longContext ? undefined : "1" }),
  }
  return { env: pickVariables(env, () => true), ...(access?.secret && { secret: access.secret }) }
}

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
