import { execFileSync } from "node:child_process"
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import { join, relative } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { Settings } from "../../src/domain/settings.ts"
import { Pool } from "../../src/sources/pool.ts"
import { Sources } from "../../src/sources/sources.ts"
import { said, testPool } from "./support/pool.ts"

layer(testPool(), { excludeTestServices: true })("a folder source", (it) => {
  it.effect("lists, reads and searches what is inside it, and nothing that a path or a link leads out to", () =>
    Effect.gen(function* () {
      const { home } = yield* Settings
      const notes = join(home, "notes")
      mkdirSync(join(notes, "deep"), { recursive: true })
      writeFileSync(join(notes, "deep", "a.md"), "\uFEFFOwls\r\nand Eagles\r\n")
      writeFileSync(join(notes, "..b.md"), "eagle")
      writeFileSync(join(home, "notes-private"), "eagle's secret")
      symlinkSync(join(home, "notes-private"), join(notes, "leak"))
      symlinkSync(home, join(notes, "up"))
      symlinkSync(notes, join(notes, "deep", "circle"))
      execFileSync("mkfifo", [join(notes, "pipe")])
      yield* (yield* Sources).add({ name: "notes", kind: "folder", path: "~/notes" })

      expect(yield* (yield* Pool).tools("notes")).toMatchObject(
        ["list", "read", "search"].map((name) => ({ name, readOnly: true })),
      )
      expect(yield* said("notes", "list")).toBe("..b.md (5 bytes)\ndeep/\npipe (0 bytes)")
      expect(yield* said("notes", "read", { path: "deep/circle/deep/a.md" })).toBe("Owls\r\nand Eagles\r\n")
      expect(yield* said("notes", "search", { text: "EAGLE" })).toBe("..b.md:1: eagle\ndeep/a.md:2: and Eagles")
      expect(yield* said("notes", "read", { path: "pipe" })).toBe("error: That is not a file.")
      for (const path of [
        "leak",
        "up/notes-private",
        "../notes-private",
        join(home, "notes-private"),
        "missing",
        "a\0b",
      ]) {
        expect(yield* said("notes", "read", { path })).toBe(`error: There is no "${path}" inside this folder.`)
      }
    }),
  )

  it.effect("leaves out Eyrie's data folder", () =>
    Effect.gen(function* () {
      const { home, dataDir } = yield* Settings
      yield* (yield* Sources).add({ name: "home", kind: "folder", path: home })
      const path = relative(home, join(dataDir, "secret.key"))
      expect(yield* said("home", "read", { path })).toBe(`error: There is no "${path}" inside this folder.`)
    }),
  )

  it.effect("fails its test when it is no folder", () =>
    Effect.gen(function* () {
      const sources = yield* Sources
      yield* sources.add({ name: "gone", kind: "folder", path: "/no/such/folder" })
      const error = "/no/such/folder is not a folder that Eyrie can read."
      expect(yield* sources.test("gone")).toMatchObject({ state: "failed", error })
    }),
  )
})
