/** Runs each file at the top of examples/, and looks for what its `Prints:` comments promise. */
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs"
import { delimiter, extname, join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { projectRoot, Sandbox } from "../support/sandbox.ts"
import { eyrieBin, run, startDaemon } from "../support/spawn.ts"
import { systemTool } from "../support/system-tools.ts"

const folder = join(projectRoot, "examples")
const examples = readdirSync(folder).filter((name) => [".ts", ".mjs", ".sh"].includes(extname(name)))

it.live.each(examples)("%s prints what it promises", (name) =>
  Effect.gen(function* () {
    const file = join(folder, name)
    const promised = Array.from(readFileSync(file, "utf8").matchAll(/(?:\/\/|#) Prints: (.+)/g), (match) => match[1])
    expect(promised, "its `Prints:` comments").not.toEqual([])

    const { root, env } = yield* Sandbox
    const bin = join(root, "bin")
    mkdirSync(bin)
    symlinkSync(eyrieBin, join(bin, "eyrie"))
    const daemon = yield* startDaemon({ env: { EYRIE_DATA_DIR: join(root, "daemon") } })
    const { code, stdout, stderr } = yield* run(name.endsWith(".sh") ? "bash" : systemTool("node24"), [file], {
      env: { PATH: [bin, env.PATH].join(delimiter), EYRIE_URL: daemon.url, EYRIE_TOKEN: daemon.token },
    })

    expect(code, stderr).toBe(0)
    for (const text of promised) expect(stdout).toContain(text)
  }).pipe(Effect.provide(Sandbox.layer())),
)
