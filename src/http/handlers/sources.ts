import { Effect } from "effect"
import { HttpApiBuilder } from "effect/http-api"
import { Api } from "../../api/api.ts"
import { Sources } from "../../sources/sources.ts"
import { Site } from "../site.ts"
import { asItems, type Handlers } from "./common.ts"

export const SourcesHandlers: Handlers<"sources", Sources | Site> = HttpApiBuilder.group(
  Api,
  "sources",
  Effect.fnUntraced(function* (handlers) {
    const sources = yield* Sources
    const { publicUrl } = yield* Site
    return handlers.handleAll({
      add: ({ payload }) => sources.add(payload),
      list: () => asItems(sources.list),
      import: ({ payload }) => sources.import(payload),
      get: ({ params }) => sources.get(params.name),
      replace: ({ params, payload }) => sources.replace(params.name, payload),
      remove: ({ params }) => sources.remove(params.name),
      test: ({ params }) => sources.test(params.name),
      setCredential: ({ params, payload }) => sources.setCredential(params.name, payload),
      startSignIn: ({ params, request }) =>
        sources.startSignIn(params.name, publicUrl?.origin ?? `http://${request.headers.host}`),
      finishSignIn: ({ query }) =>
        Effect.map(sources.finishSignIn(query), ({ name }) => `Signed in to ${name}. You can close this page.`),
    })
  }),
)
