/** `eyrie doctor`: what works, what does not, and what to do about it. */
import { Effect } from "effect"
import type { ProviderInfo } from "../../domain/provider.ts"
import { defaultSettings } from "../../domain/session.ts"
import { daemon } from "../command.ts"
import { exitWith, FAILED } from "../exit.ts"
import type { Outcome } from "../outcome.ts"
import { table } from "../terminal/layout.ts"
import { printJson, stdout } from "../terminal/output.ts"
import { dim, green, red } from "../terminal/style.ts"
import { call, Daemon } from "./daemon.ts"
import { openSite } from "./site.ts"

interface Check {
  readonly name: string
  /** `info` is a fact, or the absence of something optional. */
  readonly status: "ok" | "info" | "failed"
  readonly detail: string
}

const SIGNS = { ok: green("✓"), info: dim("-"), failed: red("✗") }

const hasFailed = ({ status }: Check) => status === "failed"

const agentCheck = ({ id, available, version, executable, hint }: ProviderInfo): Check =>
  available
    ? { name: id, status: "ok", detail: [version, executable].filter(Boolean).join(" at ") }
    : { name: id, status: id === defaultSettings.provider ? "failed" : "info", detail: hint ?? "Not found." }

/** Making a session is what finds a missing credential, and it costs no call to the model. */
const readiness = Effect.acquireUseRelease(
  call(({ sessions }) =>
    sessions.create({ cwd: "/", mode: "safe", title: "eyrie doctor", userConfig: false, sources: [] }),
  ),
  ({ warnings }) =>
    Effect.succeed<Check>(
      warnings.length > 0
        ? { name: "session", status: "failed", detail: warnings.map(({ message }) => message).join(" ") }
        : { name: "session", status: "ok", detail: "One can be made. To try the model too: eyrie connections test" },
    ),
  ({ id }) => Effect.ignore(call(({ sessions }) => sessions.remove(id))),
)

const eyrieChecks = Effect.gen(function* () {
  const { isEmbedded } = yield* Daemon
  const providers = yield* call(({ providers }) => providers.list())
  const own: Check = isEmbedded
    ? { name: "daemon", status: "info", detail: "None runs, so each command works by itself. Start one: eyrie serve" }
    : { name: "daemon", status: "ok", detail: "It answers, and takes the token." }
  const agents = providers.map(agentCheck)
  return [own, ...agents, ...(agents.some(hasFailed) ? [] : [yield* readiness])]
}).pipe(
  Effect.provide(daemon()),
  Effect.catch(({ message }) =>
    Effect.succeed<ReadonlyArray<Check>>([{ name: "eyrie", status: "failed", detail: message }]),
  ),
)

export const doctor: (json: boolean) => Outcome = Effect.fnUntraced(function* (json: boolean) {
  const { dataDir } = yield* openSite(false)
  const checks: ReadonlyArray<Check> = [
    { name: "node", status: "info", detail: process.versions.node },
    { name: "data", status: "info", detail: dataDir },
    ...(yield* eyrieChecks),
  ]
  const rows = checks.map(({ name, status, detail }) => [`${SIGNS[status]} ${name}`, detail])
  yield* json ? printJson(checks) : stdout.line(table(rows))
  if (checks.some(hasFailed)) return yield* exitWith(FAILED)
}, Effect.scoped)
