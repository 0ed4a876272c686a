/** The steps of OAuth with PKCE: discovery, registration, the code's exchange and refresh. Nothing here is stored. */
import type { FetchLike, OAuthTokens } from "@modelcontextprotocol/client"
import { Clock, DateTime, Effect, Schema } from "effect"
import type { RemoteSource, SignInCallback, SourceAuth } from "../domain/source.ts"
import { MASK } from "./credentials.ts"
import { explain, failed, type Fault, needsAuth, toFault } from "./link.ts"
import { loadSdk } from "./sdk.ts"

export const OAUTH_REQUEST_MILLIS = 20_000
const REFRESH_AHEAD_MILLIS = 5 * 60_000

const Text = Schema.optional(Schema.String)
const Texts = Schema.mutable(Schema.Array(Schema.String))

/** An authorization server and Eyrie's standing with it, in the words of RFC 8414 and RFC 7591. */
const Registration = Schema.Struct({
  metadata: Schema.Struct({
    issuer: Schema.String,
    authorization_endpoint: Schema.String,
    token_endpoint: Schema.String,
    response_types_supported: Texts,
    token_endpoint_auth_methods_supported: Schema.optional(Texts),
    authorization_response_iss_parameter_supported: Schema.optional(Schema.Boolean),
  }),
  clientInformation: Schema.Struct({ client_id: Schema.String, client_secret: Text, token_endpoint_auth_method: Text }),
  resource: Schema.optionalKey(Schema.String),
})
type Registration = typeof Registration.Type

/** A sign-in that waits for its person. */
export const Attempt = Schema.Struct({
  registration: Registration,
  codeVerifier: Schema.String,
  redirectUri: Schema.String,
})
export type Attempt = typeof Attempt.Type

export const Tokens = Schema.Struct({
  registration: Registration,
  signedInAt: Schema.String,
  access: Schema.String,
  refresh: Text,
  /** In milliseconds since the epoch, if the server gave a lifetime. */
  life: Schema.optional(Schema.Struct({ refreshAt: Schema.Finite, expiresAt: Schema.Finite })),
})
export type Tokens = typeof Tokens.Type

type OAuth = Extract<SourceAuth, { kind: "oauth" }>

const fetchFn: FetchLike = (url, init) => fetch(url, { ...init, signal: AbortSignal.timeout(OAUTH_REQUEST_MILLIS) })

const ask = <A>(request: () => Promise<A>) => Effect.tryPromise({ try: request, catch: toFault })

/** Asks the source who guards it: first by the challenge of a request without a token, then at well-known paths. */
const discover = Effect.fnUntraced(function* ({ url }: RemoteSource) {
  const sdk = yield* loadSdk
  const refusal = yield* ask(() => fetchFn(url, { redirect: "manual" }))
  yield* ask(async () => refusal.body?.cancel())
  const { scope, ...challenge } = sdk.extractWWWAuthenticateParams(refusal)
  const found = yield* ask(() => sdk.discoverOAuthServerInfo(url, { ...challenge, fetchFn }))
  const { authorizationServerMetadata: metadata, resourceMetadata } = found
  if (!metadata)
    return yield* failed("it publishes no OAuth metadata. Give its auth an authorizationUrl and a tokenUrl.")
  const resource = resourceMetadata?.resource
  if (resource && !sdk.checkResourceAllowed({ requestedResource: url, configuredResource: resource })) {
    return yield* failed(`its OAuth metadata asks for a token to another resource, ${resource}.`)
  }
  return { metadata, resource, scope: scope ?? resourceMetadata?.scopes_supported?.join(" ") }
})

const locate = (source: RemoteSource, { authorizationUrl, tokenUrl }: OAuth): ReturnType<typeof discover> =>
  authorizationUrl && tokenUrl
    ? Effect.succeed({
        metadata: {
          // Nothing says what such a server calls itself.
          issuer: "",
          authorization_endpoint: authorizationUrl,
          token_endpoint: tokenUrl,
          response_types_supported: ["code"],
        },
        resource: undefined,
        scope: undefined,
      })
    : discover(source)

export const authorize: (
  source: RemoteSource,
  request: { readonly auth: OAuth; readonly redirectUri: string; readonly state: string },
) => Effect.Effect<{ readonly url: string; readonly attempt: Attempt }, Fault> = Effect.fnUntraced(function* (
  source,
  { auth, redirectUri, state },
) {
  const sdk = yield* loadSdk
  const { metadata, resource, scope: offered } = yield* locate(source, auth)
  const scope = auth.scopes?.join(" ") ?? offered
  const scoped = scope ? { scope } : {}
  if (!auth.clientId && !metadata.registration_endpoint) {
    return yield* failed("its authorization server does not register clients. Give its auth a clientId.")
  }
  const clientMetadata = {
    client_name: "Eyrie",
    application_type: "native",
    redirect_uris: [redirectUri],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  }
  const clientInformation = auth.clientId
    ? { client_id: auth.clientId, client_secret: auth.clientSecret }
    : // oxlint-disable-next-line typescript/no-deprecated -- Its successor needs a public URL, which a local daemon lacks.
      yield* ask(() => sdk.registerClient(metadata.issuer, { metadata, clientMetadata, fetchFn, ...scoped }))
  const registration = { metadata, clientInformation, ...(resource && { resource }) }
  const { authorizationUrl, codeVerifier } = yield* ask(() =>
    sdk.startAuthorization(metadata.issuer, { ...registration, ...scoped, redirectUrl: redirectUri, state }),
  )
  // Clients open this URL, so it must not start a program.
  if (!/^https?:$/.test(authorizationUrl.protocol)) return yield* failed("its sign-in page is not a web address.")
  return { url: authorizationUrl.href, attempt: { registration, codeVerifier, redirectUri } }
})

const held = Effect.fnUntraced(function* ({ access_token, refresh_token, expires_in }: OAuthTokens) {
  const lifetime = (expires_in ?? 0) * 1000
  const expiresAt = (yield* Clock.currentTimeMillis) + lifetime
  const refreshAt = expiresAt - Math.min(REFRESH_AHEAD_MILLIS, lifetime / 2)
  return { access: access_token, refresh: refresh_token, life: lifetime > 0 ? { refreshAt, expiresAt } : undefined }
})

export const exchange: (attempt: Attempt, callback: SignInCallback) => Effect.Effect<Tokens, Fault> = Effect.fnUntraced(
  function* ({ registration, codeVerifier, redirectUri }, { code, iss, error = "no code", error_description }) {
    if (!code) return yield* needsAuth(`the sign-in was refused: ${error_description ?? error}.`)
    const sdk = yield* loadSdk
    const { issuer } = registration.metadata
    const request = { ...registration, authorizationCode: code, codeVerifier, redirectUri, fetchFn }
    const granted = yield* ask(() => sdk.exchangeAuthorization(issuer, { ...request, ...(issuer && iss && { iss }) }))
    return { registration, signedInAt: DateTime.formatIso(yield* DateTime.now), ...(yield* held(granted)) }
  },
)

/** Fails with `needs_auth` when only a new sign-in can help. */
export const refresh: (tokens: Tokens, refreshToken: string) => Effect.Effect<Tokens, Fault> = Effect.fnUntraced(
  function* (tokens, refreshToken) {
    const sdk = yield* loadSdk
    const { registration } = tokens
    const final: ReadonlyArray<string> = ["invalid_grant", "invalid_client", "unauthorized_client"]
    const granted = yield* Effect.tryPromise({
      try: () => sdk.refreshAuthorization(registration.metadata.issuer, { ...registration, refreshToken, fetchFn }),
      catch: (error) =>
        error instanceof sdk.OAuthError && final.includes(error.code)
          ? needsAuth(`its sign-in has ended (${error.code}).`)
          : failed(`its token could not be refreshed: ${explain(error).replaceAll(refreshToken, MASK)}`),
    })
    return { ...tokens, ...(yield* held(granted)) }
  },
)
