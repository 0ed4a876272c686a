import { Effect, type FileSystem, Stream } from "effect"
import { HttpApiBuilder } from "effect/http-api"
import { Api } from "../../api/api.ts"
import type { Sessions } from "../../sessions/sessions.ts"
import { Transcripts } from "../../sessions/transcripts/transcripts.ts"
import { confine, requireFolder } from "../caller.ts"
import type { Handlers } from "./common.ts"

export const TranscriptsHandlers: Handlers<"transcripts", Transcripts | Sessions | FileSystem.FileSystem> =
  HttpApiBuilder.group(
    Api,
    "transcripts",
    Effect.fnUntraced(function* (handlers) {
      const transcripts = yield* Transcripts
      return handlers.handleAll({
        messages: ({ params, query }) => transcripts.messages(params.id, query),
        search: ({ query }) => Effect.flatMap(confine(query), transcripts.search),
        export: ({ params, query }) =>
          Effect.map(transcripts.export(params.id, query.format ?? "markdown"), Stream.encodeText),
        import: ({ payload }) =>
          Effect.andThen(
            payload.cwd === undefined ? Effect.void : requireFolder(payload.cwd),
            transcripts.import(payload),
          ),
      })
    }),
  )
