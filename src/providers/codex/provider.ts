/** Codex as a provider. */
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import { Effect, Equal, FileSystem, Result } from "effect"
import { captureServices } from "../../domain/capture.ts"
import { AgentError } from "../../domain/errors.ts"
import type { Capabilities } from "../../domain/provider.ts"
import { Settings } from "../../domain/settings.ts"
import type { AgentProvider, RunnerConfig } from "../../runner/contract.ts"
import type { Driver } from "../../runner/protocol.ts"
import { makeRunner, type RunnerServices } from "../../runner/runner.ts"
import { allNative } from "../capabilities.ts"
import { findExecutable, installationOf, type Program } from "../executable.ts"
import { baseUrlOf, checkCredential, codexEnvironment, hasKey, userHome } from "./access.ts"
import { notLoggedIn } from "./failures.ts"
import { type CodexHandle, readHandle } from "./handshake.ts"
import { serveMcp } from "../mcp-loopback.ts"
import { codexProtocol, type State } from "./protocol.ts"
import { codexArgs, ownSettings } from "./settings.ts"
import { describeTool } from "./tools.ts"
import type { Line } from "./wire.ts"

const capabilities: Capabilities = { ...allNative, documents: "none", cost: "none" }

/** The binary itself: on Node 20 the package's launcher would stay in memory as its parent. */
const installed = (): ReadonlyArray<string> => {
  const { platform, arch } = process
  const target = `${arch === "x64" ? "x86_64" : "aarch64"}-${platform === "darwin" ? "apple-darwin" : "unknown-linux-musl"}`
  const manifest = Result.try(() =>
    createRequire(createRequire(import.meta.url).resolve("@openai/codex/package.json")).resolve(
      `@openai/codex-${platform}-${arch}/package.json`,
    ),
  )
  return Result.isSuccess(manifest) ? [join(dirname(manifest.success), "vendor", target, "bin", "codex")] : []
}

const program: Program = {
  name: "codex",
  variable: "EYRIE_CODEX_BIN",
  installed,
  hint: "Install it with `npm install -g @openai/codex`, or set EYRIE_CODEX_BIN.",
}

const unsupported = (code: string, message: string) => new AgentError({ kind: "unsupported", code, message })

const check = Effect.fnUntraced(function* (config: RunnerConfig) {
  yield* checkCredential(config)
  if (config.purpose === "session" && config.maxTurns !== undefined)
    yield* unsupported("max_turns_unsupported", "Codex has no `maxTurns`. Give the session a token budget.")
  return yield* ownSettings(config)
})

export const codexProvider: Effect.Effect<AgentProvider, never, RunnerServices> = Effect.gen(function* () {
  const withServices = yield* captureServices<RunnerServices>()
  const { env: daemonEnv, home } = yield* Settings
  const fs = yield* FileSystem.FileSystem

  const homeOf = (config: RunnerConfig) => (config.userConfig ? userHome(daemonEnv, home, config) : config.stateDir)

  /** Without the user's config, Codex has a folder of the session's own, which shares only the login. */
  const prepareHome = Effect.fnUntraced(
    function* (config: RunnerConfig) {
      yield* fs.makeDirectory(homeOf(config), { recursive: true, mode: 0o700 })
      if (config.userConfig) return
      const link = join(config.stateDir, "auth.json")
      yield* fs.remove(link, { force: true })
      yield* fs.symlink(join(userHome(daemonEnv, home, config), "auth.json"), link)
    },
    Effect.mapError(({ message }) => {
      const advice = `Codex's folder cannot be made: ${message}. Check CODEX_HOME.`
      return new AgentError({ kind: "configuration", code: "spawn_failed", message: advice })
    }),
  )

  /** Only a turn can tell whether it is good. The config may name a keyring or a model provider of its own. */
  const mayHaveCredential = (config: RunnerConfig) =>
    Effect.forEach(
      [join(userHome(daemonEnv, home, config), "auth.json"), join(homeOf(config), "config.toml")],
      (file) => Effect.orElseSucceed(fs.exists(file), () => false),
    ).pipe(Effect.map((found) => found.includes(true) || hasKey(daemonEnv, config)))

  const driver: Driver<State, Line> = {
    launch: Effect.fnUntraced(function* (config, resume) {
      const settings = yield* check(config)
      const executable = yield* withServices(findExecutable(program))
      yield* prepareHome(config)
      const { address, side } = yield* serveMcp
      const args = codexArgs(config, baseUrlOf(daemonEnv, config))
      return {
        commandLine: { executable, args, cwd: config.cwd, env: codexEnvironment(daemonEnv, config, homeOf(config)) },
        protocol: codexProtocol({ config, resume: readHandle(resume), daemonEnv, settings, address }),
        side,
      }
    }),
    sessionIdOf: (stored) => {
      const handle = readHandle(stored)
      return handle?.forkAt ? undefined : handle?.threadId
    },
    // Each turn names its model, but none can ask for the default again.
    canRetune: (from, to) => Equal.equals(from.toolServers, to.toolServers) && Boolean(to.model || !from.model),
  }

  return {
    id: "codex",
    capabilities,
    installation: withServices(installationOf(program)),
    validate: Effect.fnUntraced(function* (config) {
      yield* check(config)
      const executable = yield* Effect.result(findExecutable(program))
      const missing = [
        ...(Result.isFailure(executable) ? [executable.failure] : []),
        ...((yield* mayHaveCredential(config)) ? [] : [notLoggedIn]),
      ]
      return missing.map(({ code, message }) => ({ code, message }))
    }, withServices),
    describeTool,
    fork: ({ parent, parentConfig, config, anchor }) => {
      const threadId = readHandle(parent)?.threadId
      return threadId !== undefined && homeOf(parentConfig) === homeOf(config)
        ? Effect.succeed({ threadId, forkAt: anchor } satisfies CodexHandle)
        : unsupported("fork_unsupported", "Codex forks a thread only within one CODEX_HOME.")
    },
    createRunner: (options) => withServices(makeRunner(driver, options)),
  }
})
