/** Requests that carry a source's credential. They never follow a redirect: the caller decides where that may lead. */
import { Effect } from "effect"
import type { RemoteSource } from "../domain/source.ts"
import { basicCredential, type Censor, lacksCredential } from "./credentials.ts"
import { explain, failed, type Fault, needsAuth } from "./link.ts"
import type { Tokens } from "./oauth.ts"

export type Send = (url: string | URL, init: RequestInit) => Effect.Effect<Response, Fault>

/** Gives tokens that are good to use, if anybody signed in. `refused` is an access token that was turned down. */
export type SignedIn = (refused?: string) => Effect.Effect<Tokens | null, Fault>

export const authHeaders = ({ auth }: RemoteSource, tokens: Tokens | null): Readonly<Record<string, string>> => {
  if (tokens) return { authorization: `Bearer ${tokens.access}` }
  if (auth?.kind === "bearer") return { authorization: `${auth.scheme ?? "Bearer"} ${auth.token}` }
  if (auth?.kind === "basic") return { authorization: `Basic ${basicCredential(auth)}` }
  return auth?.kind === "headers" ? auth.headers : {}
}

const unlessRefused = (response: Response) =>
  response.status === 401 ? Effect.as(discard(response), undefined) : Effect.succeed(response)

export const sender = (source: RemoteSource, signedIn: SignedIn, censor: Censor): Send => {
  const { auth } = source

  const sendWith = (tokens: Tokens | null, url: string | URL, init: RequestInit) =>
    Effect.tryPromise({
      try: () => {
        censor.learn(tokens?.access)
        censor.learn(tokens?.refresh)
        const target = new URL(url)
        if (auth?.kind === "query") target.searchParams.set(auth.name, auth.value ?? "")
        const headers = new Headers(init.headers)
        const own = Object.entries({ ...source.headers, ...authHeaders(source, tokens) })
        for (const [name, value] of own) headers.set(name, value)
        return fetch(target, { ...init, headers, redirect: "manual" })
      },
      catch: (error) => failed(`the request did not get an answer (${explain(error)}).`),
    })

  return Effect.fnUntraced(function* (url, init) {
    if (lacksCredential(source)) return yield* needsAuth("its credential is not set.")
    const tokens = yield* signedIn()
    if (auth?.kind === "oauth" && !tokens) return yield* needsAuth("nobody has signed in.")
    const first = yield* unlessRefused(yield* sendWith(tokens, url, init))
    if (first) return first
    // A request that is refused with 401 has not run, so it may be sent once more, with a new token.
    const second = tokens && (yield* unlessRefused(yield* sendWith(yield* signedIn(tokens.access), url, init)))
    return second ?? (yield* needsAuth("it answered 401 Unauthorized."))
  })
}

/** An unread body holds its socket. */
export const discard = (response: Response): Effect.Effect<void> =>
  Effect.ignore(Effect.tryPromise(async () => response.body?.cancel()))
