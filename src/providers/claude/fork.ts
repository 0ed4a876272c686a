/**
 * Forks by copying the transcript up to the anchor. The CLI's own `--fork-session` writes nothing until the first
 * message, so until then the fork would depend on its parent's file.
 */
import { Effect, Stream } from "effect"
import type { AgentError } from "../../domain/errors.ts"
import type { NativeFork } from "../../runner/contract.ts"
import { type ClaudeHandle, readHandle } from "./handle.ts"
import {
  findTranscript,
  isLink,
  readRows,
  type Row,
  transcriptError,
  type TranscriptServices,
  writeTranscript,
} from "./transcript.ts"

const inJson = (text: string) => JSON.stringify(text).slice(1, -1)

/** Thinking is signed, so what the model said stays as it is. */
const withFilesMoved = (link: Row, { from, to }: NativeFork["files"]): Row => {
  if (link.type === "assistant") return link
  const pieces = JSON.stringify(link).split(inJson(from))
  return pieces.length > 1 ? JSON.parse(pieces.join(inJson(to))) : link
}

export const forkTranscript: (request: NativeFork) => Effect.Effect<ClaudeHandle, AgentError, TranscriptServices> =
  Effect.fnUntraced(function* ({ parent, parentConfig, config, anchor, files }) {
    const path = yield* findTranscript(readHandle(parent)?.sessionId ?? "", parentConfig)
    const links = yield* readRows(path).pipe(
      Stream.takeWhile((row) => row !== undefined),
      Stream.filter(isLink),
      Stream.takeUntil((link) => link.uuid === anchor),
      Stream.map((link) => withFilesMoved(link, files)),
      Stream.runCollect,
    )
    if (links.at(-1)?.uuid === anchor) return yield* writeTranscript(links, config)
    return yield* transcriptError("anchor_not_found", `${path} lacks the message ${anchor}, or is damaged before it.`)
  })
