/** The `eyrie` executable. */
import { NodeRuntime, NodeServices } from "@effect/platform-node"
import { Effect, Exit, Runtime } from "effect"
import { cli } from "./cli/cli.ts"

// `runMain` stops in good order on SIGINT and SIGTERM only.
process.on("SIGHUP", () => process.kill(process.pid, "SIGTERM"))

// Traces are made from the event log, so nothing would read the spans of requests and queries.
NodeRuntime.runMain(cli.pipe(Effect.provide(NodeServices.layer), Effect.withTracerEnabled(false)), {
  disableErrorReporting: true,
  // A command for which a signal is the normal end sets `exitCode` itself.
  teardown: (exit, onExit) =>
    Exit.hasInterrupts(exit) && process.exitCode === 0 ? onExit(0) : Runtime.defaultTeardown(exit, onExit),
})
