/** Works out the settings: an option wins over its variable, and a variable over the default. */
import { homedir, totalmem } from "node:os"
import { join, resolve } from "node:path"
import { Config, ConfigProvider, Duration, Effect, type FileSystem, Layer, Schema } from "effect"
import { InvalidRequest } from "./domain/errors.ts"
import { type ConfigFile, defaultLimits, type Environment, type Limits, Settings } from "./domain/settings.ts"
import { readConfigFile } from "./store/config-file.ts"

export interface SettingsOptions {
  readonly dataDir?: string | undefined
  /** Stands in for `process.env`: for `EYRIE_*` settings, the default connection and what agents inherit. */
  readonly env?: Environment | undefined
  /** Stands in for `config.json` in the data folder. */
  readonly config?: ConfigFile | undefined
  readonly limits?: Partial<Limits> | undefined
  readonly maxProcesses?: number | undefined
  /** Default: none, as a program that runs one session would gain nothing. `eyrie serve` keeps one. */
  readonly spares?: number | undefined
  readonly idleTimeout?: Duration.Input | undefined
  readonly stallTimeout?: Duration.Input | undefined
  readonly retention?: Duration.Input | undefined
}

/** An agent's process holds about 140 MB. The rest is for the commands that it runs. */
const BYTES_PER_AGENT = 400 * 1024 * 1024

const homeOf = (env: Environment): string => env.HOME || homedir()

export const defaultDataDir = (env: Environment): string =>
  env.EYRIE_DATA_DIR ||
  (process.platform === "darwin"
    ? join(homeOf(env), "Library", "Application Support", "eyrie")
    : join(env.XDG_DATA_HOME || join(homeOf(env), ".local", "share"), "eyrie"))

const count = (name: string, fallback: number, least = 1) =>
  Config.withDefault(Config.schema(Schema.Int.check(Schema.isGreaterThanOrEqualTo(least)), name), fallback)

const seconds = (name: string, fallback: number) =>
  Config.withDefault(Config.schema(Schema.Finite.check(Schema.isGreaterThan(0)), name), fallback).pipe(
    Config.map(Duration.seconds),
  )

const variables = Config.all({
  maxProcesses: count("EYRIE_MAX_PROCESSES", Math.max(2, Math.floor(totalmem() / BYTES_PER_AGENT))),
  spares: count("EYRIE_SPARES", 0, 0),
  idleTimeout: seconds("EYRIE_IDLE_TIMEOUT", 600),
  stallTimeout: seconds("EYRIE_STALL_TIMEOUT", 900),
  retention: Config.map(count("EYRIE_RETENTION_DAYS", Infinity), Duration.days),
  limits: Config.all({
    requestBytes: count("EYRIE_MAX_REQUEST_BYTES", defaultLimits.requestBytes),
    promptBytes: count("EYRIE_MAX_PROMPT_BYTES", defaultLimits.promptBytes),
    attachmentBytes: count("EYRIE_MAX_ATTACHMENT_BYTES", defaultLimits.attachmentBytes),
    jsonDepth: count("EYRIE_MAX_JSON_DEPTH", defaultLimits.jsonDepth),
    queuedInputs: count("EYRIE_MAX_QUEUED_INPUTS", defaultLimits.queuedInputs),
    lineBytes: count("EYRIE_MAX_LINE_BYTES", defaultLimits.lineBytes),
  }),
})

const invalid = ({ message }: { readonly message: string }) =>
  new InvalidRequest({
    code: "invalid_settings",
    message: `An EYRIE_ variable is not valid. Counts and seconds are plain numbers. ${message.replace(/^SchemaError\((.*)\)$/s, "$1")}`,
  })

export const settingsLayer = (
  options: SettingsOptions = {},
): Layer.Layer<Settings, InvalidRequest, FileSystem.FileSystem> =>
  Layer.effect(
    Settings,
    Effect.gen(function* () {
      const env = options.env ?? { ...process.env }
      const dataDir = resolve(options.dataDir ?? defaultDataDir(env))
      const given = yield* variables.parse(ConfigProvider.fromUnknown(env)).pipe(Effect.mapError(invalid))
      return {
        dataDir,
        env,
        home: homeOf(env),
        config: options.config ?? (yield* readConfigFile(dataDir)),
        limits: { ...given.limits, ...options.limits },
        maxProcesses: options.maxProcesses ?? given.maxProcesses,
        spares: options.spares ?? given.spares,
        idleTimeout: Duration.fromInputUnsafe(options.idleTimeout ?? given.idleTimeout),
        stallTimeout: Duration.fromInputUnsafe(options.stallTimeout ?? given.stallTimeout),
        retention: Duration.fromInputUnsafe(options.retention ?? given.retention),
      }
    }),
  )
