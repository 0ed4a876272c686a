/** Reads the Markdown files that instruct an agent. Those of a workspace may have been written by anybody. */
import { dirname, join, resolve } from "node:path"
import { Effect, FileSystem, Result } from "effect"
import type { Session } from "../domain/session.ts"
import { Settings } from "../domain/settings.ts"
import { exists, isInside, repositoryOf } from "../policy/disk.ts"

const MAX_BYTES = 256 * 1024
const MAX_FILES = 32
const IMPORT = /(?<!\S)@(\S+\.md)\b/gi

/**
 * The file's text, or what keeps it from being read. With a `fence`, links must end at a Markdown file in that
 * folder: a repository could otherwise link its instructions to a secret.
 */
export const readInstructions: (
  file: string,
  fence: string | undefined,
) => Effect.Effect<string, string, FileSystem.FileSystem> = Effect.fnUntraced(
  function* (file, fence) {
    const fs = yield* FileSystem.FileSystem
    const real = yield* fs.realPath(file)
    if (fence !== undefined && !(isInside(yield* fs.realPath(fence), real) && /\.md$/i.test(real)))
      return yield* Effect.fail("In an untrusted workspace, a link must lead to a Markdown file of that workspace.")
    const { type, size } = yield* fs.stat(real)
    if (type !== "File") return yield* Effect.fail("It is not a regular file.")
    if (size > MAX_BYTES) return yield* Effect.fail(`It is larger than ${MAX_BYTES} bytes.`)
    return new TextDecoder().decode(yield* fs.readFile(real)).replace(/\r\n?/g, "\n")
  },
  Effect.catchTag("PlatformError", ({ message }) => Effect.fail(`It cannot be read: ${message}`)),
)

/** From the top of the repository down to `cwd`. A home folder under git is nobody's project. */
const levelsOf = (cwd: string, home: string): ReadonlyArray<string> => {
  const top = repositoryOf(cwd)
  const down = (folder: string): Array<string> => (folder === top ? [folder] : [...down(dirname(folder)), folder])
  return top === undefined || isInside(top, home) ? [cwd] : down(cwd)
}

/**
 * An untrusted workspace's `CLAUDE.md`, or else its `AGENTS.md`, and the files that it imports with `@path`. An agent
 * loads these by itself only along with the workspace's hooks, or follows their links anywhere.
 */
export const workspaceInstructions: (
  session: Pick<Session, "cwd" | "trustWorkspace">,
) => Effect.Effect<ReadonlyArray<string>, never, FileSystem.FileSystem | Settings> = Effect.fnUntraced(
  function* (session) {
    if (session.trustWorkspace) return []
    const levels = levelsOf(session.cwd, (yield* Settings).home)
    const seen = new Set<string>()
    const sections: Array<string> = []
    const load = Effect.fnUntraced(function* (file: string): Effect.fn.Return<void, never, FileSystem.FileSystem> {
      if (seen.has(file) || seen.size >= MAX_FILES || !exists(file)) return
      seen.add(file)
      const text = yield* Effect.result(readInstructions(file, levels[0] ?? session.cwd))
      if (Result.isFailure(text))
        return yield* Effect.logWarning(`${file} is left out of the instructions. ${text.failure}`)
      sections.push(`The project's instructions in ${JSON.stringify(file)}:\n\n${text.success.trim()}`)
      for (const [, path = ""] of text.success.matchAll(IMPORT)) yield* load(resolve(dirname(file), path))
    })
    for (const folder of levels) {
      const above = sections.length
      for (const name of ["CLAUDE.md", ".claude/CLAUDE.md"]) yield* load(join(folder, name))
      if (sections.length === above) yield* load(join(folder, "AGENTS.md"))
      yield* load(join(folder, "CLAUDE.local.md"))
    }
    return sections
  },
)
