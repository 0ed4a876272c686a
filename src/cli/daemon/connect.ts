/** Reaches the daemon that `EYRIE_URL` names, else that of the data folder, else an Eyrie inside this process. */
import { Effect, FileSystem, Redacted, type Scope } from "effect"
import { createClient } from "../../client/index.ts"
import { settingsLayer } from "../../settings.ts"
import { adminToken } from "../../store/tokens.ts"
import { misused } from "../exit.ts"
import type { Outcome } from "../outcome.ts"
import { findAddress } from "./address.ts"
import type { Daemon } from "./daemon.ts"
import { openSite, type Site } from "./site.ts"

export interface Reach {
  readonly demo?: boolean
  /** For a command whose effect would end with this process. */
  readonly needsDaemon?: boolean
}

const local = Effect.fnUntraced(function* (site: Site, url: string) {
  const token = yield* Effect.provide(adminToken, settingsLayer({ ...site, config: {} }))
  const run = Effect.runPromiseWith(yield* Effect.context<FileSystem.FileSystem>())
  // A stream reconnects. Looking again each time follows a daemon to its new port, and keeps the token from the old one.
  const fetchFromDaemon = async (target: string, init: RequestInit) => {
    const current = await run(findAddress(site.dataDir))
    if (current === undefined) throw new Error("The daemon has stopped.")
    return fetch(current + target.slice(url.length), init)
  }
  return createClient({ url, token: Redacted.value(token), fetch: fetchFromDaemon })
})

const remote = ({ env }: Site, url: string) => {
  const token = env.EYRIE_TOKEN?.trim()
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    return Effect.fail(misused(`EYRIE_URL must look like http://127.0.0.1:7477, and is "${url}".`))
  }
  return token
    ? Effect.succeed(createClient({ url, token }))
    : Effect.fail(misused(`Set EYRIE_TOKEN to a token of the daemon at ${url}, which is not this data folder's.`))
}

const embedded = Effect.fnUntraced(function* (site: Site) {
  const { clientOf, host } = yield* Effect.promise(() => import("./host.ts"))
  return clientOf(yield* host({ ...site, recover: false, spares: 0 }, { port: 0 }))
})

const normalised = (url: string) => url.replace("//localhost:", "//127.0.0.1:").replace(/\/+$/, "")

export const connect: (reach: Reach) => Outcome<Daemon["Service"], Scope.Scope> = Effect.fnUntraced(function* ({
  demo = false,
  needsDaemon = false,
}) {
  const site = yield* openSite(demo)
  const named = site.env.EYRIE_URL?.trim()
  const own = demo ? undefined : yield* findAddress(site.dataDir)
  const { cwd } = site
  if (named && normalised(named) !== own) return { cwd, client: yield* remote(site, named), isEmbedded: false }
  if (own) return { cwd, client: yield* local(site, own), isEmbedded: false }
  if (needsDaemon) return yield* misused(`No daemon runs on ${site.dataDir}. Start one with: eyrie serve`)
  return { cwd, client: yield* embedded(site), isEmbedded: true }
})
