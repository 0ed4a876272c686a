/** Erases all that Claude keeps under the ids of a session's conversations. */
import { join } from "node:path"
import { Effect, FileSystem, Option } from "effect"
import type { AgentError } from "../../domain/errors.ts"
import type { Traces } from "../../runner/contract.ts"
import { claudeFolders } from "./folders.ts"
import { readHandle } from "./handle.ts"
import { findTranscript, folderBeside, isSessionId, type TranscriptServices, unwritable } from "./transcript.ts"

/** Folders of the configuration that have an entry for each conversation. */
const BY_SESSION = ["tasks", "session-env", "file-history"]

export const eraseConversations: (traces: Traces) => Effect.Effect<void, AgentError, TranscriptServices> =
  Effect.fnUntraced(function* ({ handle, providerSessionIds, config }) {
    const fs = yield* FileSystem.FileSystem
    const { configuration, temporary } = yield* claudeFolders(config)
    const erase = (path: string) => fs.remove(path, { recursive: true, force: true })
    // A session may have worked in several folders, and not every entry here is a folder.
    const entries = yield* Effect.orElseSucceed(fs.readDirectory(temporary), () => [])
    for (const id of new Set([readHandle(handle)?.sessionId, ...providerSessionIds].filter(isSessionId))) {
      const transcript = Option.toArray(yield* Effect.option(findTranscript(id, config)))
      const kept = BY_SESSION.map((folder) => join(configuration, folder, id))
      const copies = yield* Effect.filter(
        entries.map((entry) => join(temporary, entry, id)),
        (path) => Effect.isSuccess(fs.access(path)),
      )
      yield* Effect.forEach([...transcript, ...transcript.map(folderBeside), ...kept, ...copies], erase)
    }
  }, Effect.mapError(unwritable))
