/** The `eyrie` executable. */
import { NodeRuntime, NodeServices } from "@effect/platform-node"
import { Effect, Exit, Logger, References, Runtime } from "effect"
import { cli } from "./cli/cli.ts"

// `runMain` stops in good order on SIGINT and SIGTERM only.
process.on("SIGHUP", () => process.kill(process.pid, "SIGTERM"))

const logger = Logger.withConsoleError(process.stderr.isTTY ? Logger.formatLogFmt : Logger.formatJson)

cli.pipe(
  Effect.provide([NodeServices.layer, Logger.layer([logger])]),
  Effect.provideService(References.MinimumLogLevel, "Error"),
  NodeRuntime.runMain({
    // A command for which a signal is the normal end sets `exitCode` itself.
    teardown: (exit, onExit) =>
      Exit.hasInterrupts(exit) && process.exitCode === 0 ? onExit(0) : Runtime.defaultTeardown(exit, onExit),
  }),
)
