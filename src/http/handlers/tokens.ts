import { Effect } from "effect"
import { HttpServerResponse } from "effect/http"
import { HttpApiBuilder } from "effect/http-api"
import { Api } from "../../api/api.ts"
import { Tokens } from "../../store/tokens.ts"
import { Caller } from "../caller.ts"
import { CONSOLE_PATH } from "../console.ts"
import { signInLink, Site } from "../site.ts"
import { asItems, type Handlers } from "./common.ts"

export const TokensHandlers: Handlers<"tokens", Tokens | Site> = HttpApiBuilder.group(
  Api,
  "tokens",
  Effect.fnUntraced(function* (handlers) {
    const tokens = yield* Tokens
    const site = yield* Site
    return handlers.handleAll({
      create: ({ payload }) => tokens.create(payload),
      list: () => asItems(tokens.list),
      revoke: ({ params }) => tokens.revoke(params.id),
      current: () => Caller,
      signInLink: () => signInLink,
      signIn: Effect.fnUntraced(function* ({ query, request }) {
        // Link checkers send HEAD, which must not use the code up.
        if (request.method === "HEAD") return HttpServerResponse.empty()
        const { secret } = yield* tokens.redeemSignIn(query.code)
        return HttpServerResponse.redirect(CONSOLE_PATH, { status: 303 }).pipe(
          HttpServerResponse.setCookieUnsafe(site.cookieName, secret, {
            path: "/",
            httpOnly: true,
            sameSite: "strict",
            secure: site.publicUrl?.protocol === "https:",
            maxAge: "400 days",
          }),
        )
      }),
    })
  }),
)
