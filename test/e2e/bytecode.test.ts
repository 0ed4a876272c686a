/** The executable keeps its bytecode beside its bundle. These tests use a copy, for others run the real one. */
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import manifest from "../../package.json" with { type: "json" }
import { projectRoot, Sandbox } from "../support/sandbox.ts"
import { run } from "../support/spawn.ts"

it.live("bytecode is made once, and made anew after V8 has refused it", () =>
  Effect.gen(function* () {
    const copy = join((yield* Sandbox).root, "eyrie")
    for (const part of ["package.json", "bin", "dist/cli"]) {
      cpSync(join(projectRoot, part), join(copy, part), {
        recursive: true,
        filter: (path) => !path.includes(".bytecode"),
      })
    }
    const folder = join(copy, "dist", "cli")
    const kept = () => readdirSync(folder).filter((name) => name.includes(".bytecode"))
    const start = Effect.map(run(join(copy, "bin", "eyrie.js"), ["--version"]), ({ code, stdout }) => {
      expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining(manifest.version) })
      return kept().map((name) => readFileSync(join(folder, name), "base64"))
    })

    const made = yield* start
    expect(made).toHaveLength(1)
    expect(yield* start).toEqual(made)

    writeFileSync(join(folder, kept()[0]!), "of another V8")
    expect(yield* start).toEqual([])
    expect(yield* start).toHaveLength(1)
  }).pipe(Effect.provide(Sandbox.layer({ claude: "fake" }))),
)
