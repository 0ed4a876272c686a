/** The tree of commands, and how their failures reach the person. */
import { Cause, Effect, Layer, Logger, References } from "effect"
import { CliConfig, CliError, CliOutput, Command, GlobalFlag, type HelpDoc } from "effect/cli"
import manifest from "../../package.json" with { type: "json" }
import { examples } from "./command.ts"
import { approvals } from "./commands/approvals.ts"
import { connections } from "./commands/connections.ts"
import { acp, chat, run } from "./commands/converse.ts"
import { backup, doctor, migrate, open, serve } from "./commands/operate.ts"
import { grants, policy } from "./commands/policy.ts"
import { sessions } from "./commands/sessions.ts"
import { sources } from "./commands/sources.ts"
import { tokens } from "./commands/tokens.ts"
import { webhooks } from "./commands/webhooks.ts"
import { exitWith, MISUSED, misused, Stop } from "./exit.ts"
import { DataDir } from "./flags.ts"
import { stderr } from "./terminal/output.ts"
import { red } from "./terminal/style.ts"

const eyrie = Command.make("eyrie").pipe(
  Command.withDescription("Runs coding agents as durable sessions."),
  Command.withSubcommands([
    { group: "Talk to an agent", commands: [run, chat, acp, sessions] },
    { group: "Decide what it may do", commands: [approvals, grants, policy] },
    { group: "Give it access", commands: [connections, sources] },
    { group: "Run the daemon", commands: [serve, open, tokens, webhooks, backup, migrate, doctor] },
  ]),
  Command.withGlobalFlags([DataDir]),
  examples(
    ['eyrie run --demo "hello"', "See a turn, with no key and no network"],
    ["eyrie chat", "Talk to an agent in this folder"],
    ["eyrie serve", "Keep sessions running, and serve the API and the console"],
    ["source <(eyrie --completions bash)", "Complete commands and flags with Tab"],
  ),
)

const complain = (message: string) => stderr.line(`${red("eyrie:")} ${message}`)

const tidied = (doc: HelpDoc.HelpDoc): HelpDoc.HelpDoc => ({
  ...doc,
  subcommands: (doc.subcommands ?? []).map((section) => ({ ...section, group: section.group ?? "Commands" })),
  // Effect's own flags spell out their choices twice, which makes their table too wide for a terminal.
  globalFlags: (doc.globalFlags ?? []).map((flag) => (flag.type.includes("|") ? { ...flag, type: "choice" } : flag)),
})

/** A mistake gets its cause on stderr, where a page of help would bury it. */
const present = (event: CliOutput.Presenter.Event) => {
  if (event._tag === "InvalidInvocation") {
    return complain(
      [...event.errors.map(({ message }) => message), `See: ${event.commandPath.join(" ")} --help`].join("\n"),
    )
  }
  return CliOutput.defaultPresenter.present(
    event._tag === "Help" ? { ...event, helpDoc: tidied(event.helpDoc) } : event,
  )
}

/** What an embedded Eyrie logs is for the person at hand. `serve` has a logger of its own. */
const logger = Logger.make(({ message, cause }) =>
  Effect.runFork(complain([message, Cause.pretty(cause)].flat().join(" ").trim())),
)

const presentation = Layer.mergeAll(
  Logger.layer([logger]),
  Layer.succeed(References.MinimumLogLevel, "Error"),
  CliOutput.layerPresenter({ present }),
  CliConfig.layer({ builtIns: [GlobalFlag.Help, GlobalFlag.Version, GlobalFlag.Completions, GlobalFlag.LogLevel] }),
)

export const cli: Effect.Effect<void, Stop, Command.Environment> = Command.run(eyrie, manifest).pipe(
  Effect.catchIf(
    (error): error is CliError.ShowHelp => error._tag === "ShowHelp",
    ({ errors }) => (errors.length === 0 ? Effect.void : Effect.fail(exitWith(MISUSED))),
  ),
  // Any other failure is one of starting up: a bad setting, a port in use, a folder that cannot be written.
  Effect.mapError((error) => (error instanceof Stop ? error : misused(error.message))),
  Effect.tapError(({ message }) => (message === "" ? Effect.void : complain(message))),
  Effect.tapDefect((defect) => complain(`This is a bug in Eyrie. ${Cause.pretty(Cause.die(defect))}`)),
  Effect.provide(presentation),
)
