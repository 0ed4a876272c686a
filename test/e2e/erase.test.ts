import { writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { Sessions } from "../../src/sessions/sessions.ts"
import { png } from "../../src/testing/conformance/samples.ts"
import { ofType } from "../support/events.ts"
import { newSession, testEyrie, turn } from "../support/eyrie.ts"
import { pathsUnder } from "../support/files.ts"
import { Sandbox } from "../support/sandbox.ts"
import { freshFolder } from "./policy-support.ts"

const attachments = [{ name: "square.png", data: png(8, 8).toString("base64") }]

/** A session that was shown an image, and a way to list all that is named for its conversation. */
const shownAnImage = Effect.fnUntraced(function* (env: Record<string, string>) {
  const { root } = yield* Sandbox
  const { id } = yield* newSession({ env })
  const { providerSessionId } = ofType(yield* turn(id, { text: "Look.", attachments }), "run.started")[0]!
  const files = () => pathsUnder(root).filter((path) => path.includes(providerSessionId!))
  return { id, files, image: files().find((name) => name.endsWith(".png"))! }
})

layer(testEyrie(), { excludeTestServices: true })("removing a session, with the real CLI", (it) => {
  it.effect.each(["TMPDIR", "CLAUDE_CODE_TMPDIR"])("erases its images under %s, and no other's", (variable) =>
    Effect.gen(function* () {
      const temporary = yield* freshFolder()
      const env = { [variable]: temporary }
      const [removed, other] = yield* Effect.all([shownAnImage(env), shownAnImage(env)], { concurrency: 2 })
      expect(removed.image).toContain(temporary)
      writeFileSync(join(dirname(removed.image), "..", "..", "..", "not-a-folder"), "")
      yield* (yield* Sessions).remove(removed.id)
      expect(removed.files()).toEqual([])
      expect(other.files()).toContain(other.image)
    }),
  )
})
