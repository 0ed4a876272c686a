/** `eyrie doctor`: what works, what does not, and what to do about it. */
import { Effect } from "effect"
import type { ProviderInfo } from "../../domain/provider.ts"
import { defaultSettings } from "../../domain/session.ts"
import { daemon } from "../command.ts"
import { exitWith, FAILED } from "../exit.ts"
import { table } from "../terminal/layout.ts"
import { printJson, stdout } from "../terminal/output.ts"
import { dim, green, red } from "../terminal/style.ts"
import { call, Daemon } from "./daemon.ts"
import { openSite } from "./site.ts"

interface Check {
  readonly name: string
  /** `absent` is no fault: the thing is optional. */
  readonly status: "ok" | "absent" | "failed"
  readonly detail: string
}

const SIGNS = { ok: green("✓"), absent: dim("-"), failed: red("✗") }

const agentCheck = ({ id, available, version, executable, hint }: ProviderInfo): Check =>
  available
    ? { name: id, status: "ok", detail: [version, executable].filter(Boolean).join(" at ") }
    : { name: id, status: id === defaultSettings.provider ? "failed" : "absent", detail: hint ?? "Not found." }

const eyrieChecks = Effect.gen(function* () {
  const { isEmbedded } = yield* Daemon
  const providers = yield* call(({ providers }) => providers.list())
  const own: Check = isEmbedded
    ? { name: "daemon", status: "absent", detail: "None runs, so each command works by itself. Start one: eyrie serve" }
    : { name: "daemon", status: "ok", detail: "It answers, and takes the token." }
  return [own, ...providers.map(agentCheck)]
}).pipe(
  Effect.provide(daemon()),
  Effect.catch(({ message }) =>
    Effect.succeed<ReadonlyArray<Check>>([{ name: "eyrie", status: "failed", detail: message }]),
  ),
)

export const doctor = Effect.fnUntraced(function* (json: boolean) {
  const { dataDir } = yield* openSite(false)
  const checks: ReadonlyArray<Check> = [
    { name: "node", status: "ok", detail: process.versions.node },
    { name: "data", status: "ok", detail: dataDir },
    ...(yield* eyrieChecks),
  ]
  const rows = checks.map(({ name, status, detail }) => [`${SIGNS[status]} ${name}`, detail])
  yield* json ? printJson(checks) : stdout.line(table(rows))
  if (checks.some(({ status }) => status === "failed")) return yield* exitWith(FAILED)
}, Effect.scoped)
