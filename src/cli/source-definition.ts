/** Turns the flags of `eyrie sources add` into a source's definition. */
import { existsSync } from "node:fs"
import { resolve } from "node:path"
import { Effect, Struct, type Terminal } from "effect"
import type { Prompt } from "effect/cli"
import { type SourceAuth, SourceDefinition } from "../domain/source.ts"
import type { AddSourceFlags } from "./commands/sources.ts"
import { env } from "./environment.ts"
import { misused, type Stop } from "./exit.ts"
import { anyGiven, conform, given } from "./flags.ts"
import { readSecret } from "./terminal/input.ts"

const authOf = Effect.fnUntraced(function* ({ auth, authName, scopes, secretEnv }: AddSourceFlags) {
  const kind = auth ?? (secretEnv === undefined ? undefined : "bearer")
  if (kind === undefined) return undefined
  if (kind === "bearer") return { kind, token: yield* readSecret("token", secretEnv) } satisfies SourceAuth
  if (kind === "oauth") {
    const clientSecret = secretEnv === undefined ? undefined : yield* readSecret("client secret", secretEnv)
    return { kind, ...given({ clientId: authName, clientSecret, scopes }) } satisfies SourceAuth
  }
  if (authName === undefined) return yield* misused(`--auth ${kind} needs --auth-name.`)
  const secret = yield* readSecret(`secret for ${authName}`, secretEnv)
  const byKind: Record<typeof kind, SourceAuth> = {
    header: { kind: "headers", headers: { [authName]: secret } },
    query: { kind: "query", name: authName, value: secret },
    basic: { kind: "basic", username: authName, password: secret },
  }
  return byKind[kind]
})

export const definitionOf = Effect.fnUntraced(function* (
  flags: AddSourceFlags,
): Effect.fn.Return<SourceDefinition, Stop | Terminal.QuitError, Prompt.Environment> {
  const {
    name,
    target: [first = "", ...args],
    passEnv = [],
  } = flags
  const isFolder = args.length === 0 && existsSync(`${first}/.`)
  const kind = flags.kind ?? (/^https?:\/\//i.test(first) ? "mcp-http" : isFolder ? "folder" : "mcp-stdio")
  if (flags.kind === undefined && /^[\w.-]+:\d+(\/|$)/.test(first))
    return yield* misused(`Write ${first} with http:// or https:// before it.`)
  const unset = passEnv.find((variable) => env[variable] === undefined)
  if (unset !== undefined) return yield* misused(`--pass-env names ${unset}, which is not set.`)
  if (kind !== "mcp-stdio" && args.length > 0) return yield* misused(`A source of kind ${kind} has one target.`)
  const target =
    kind === "mcp-stdio"
      ? { command: first, args, cwd: process.cwd() }
      : kind === "folder"
        ? { path: resolve(first) }
        : { url: first }
  const variables = anyGiven({ ...flags.variables, ...Struct.pick(env, passEnv) })
  const rest = given({ ...flags.options, env: variables, auth: yield* authOf(flags) })
  return yield* conform(SourceDefinition, { name, kind, ...target, ...rest }, `a source of kind ${kind}`)
})
