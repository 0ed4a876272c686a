/** The commands that store credentials and sources, and those that show what a session changed. */
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { script } from "../../../src/testing/index.ts"
import { projectRoot, Sandbox } from "../../support/sandbox.ts"
import { run, runEyrie } from "../../support/spawn.ts"
import { ask, eventsIn, jsonOf, SharedDaemon } from "./support.ts"

const everything = join(projectRoot, "node_modules", ".bin", "mcp-server-everything")

layer(SharedDaemon.layer(), { excludeTestServices: true })((it) => {
  it.effect("a connection takes its key from stdin, is tested with it, and never shows it", () =>
    Effect.gen(function* () {
      const { model } = yield* Sandbox
      yield* runEyrie(["connections", "add", "work", "--base-url", model.url], { stdin: "sk-piped\r\n" })
      expect(yield* runEyrie(["connections", "test", "work"])).toMatchObject({ code: 0 })
      expect(model.requests.at(-1)?.headers["x-api-key"]).toBe("sk-piped")

      const mistaken = yield* runEyrie(["connections", "add", "other", "--region", "eu"], { stdin: "sk-piped" })
      expect(mistaken).toMatchObject({ code: 2, stderr: expect.stringContaining("region") })
      expect(mistaken.stderr).not.toContain("sk-piped")
      expect(yield* jsonOf("connections", "ls")).toEqual([
        { name: "work", kind: "api-key", baseUrl: model.url, updatedAt: expect.any(String) },
      ])
    }),
  )

  it.effect("a source is added by its command and tested, and others are imported", () =>
    Effect.gen(function* () {
      const { cwd, model } = yield* Sandbox
      const env = { KEY: "secret", PLACE: model.url }
      yield* runEyrie(["sources", "add", "all", "--pass-env", "KEY", "--", everything, "stdio"], { env })
      expect((yield* runEyrie(["sources", "test", "all"])).stdout).toMatch(/^✓ all has \d+ tools\n[^]* {2}echo\n/)

      const mcpServers = { all: { command: "other" }, docs: { type: "http", url: "${PLACE}/mcp" } }
      writeFileSync(join(cwd, ".mcp.json"), JSON.stringify({ mcpServers }))
      expect((yield* runEyrie(["sources", "import", ".mcp.json"], { env })).stderr).toMatch(/^Skipped all: /)
      expect(yield* ask(({ sources }) => sources.list())).toMatchObject([
        { name: "all", command: everything, args: ["stdio"], env: { KEY: "***" } },
        { name: "docs", kind: "mcp-http", url: `${model.url}/mcp` },
      ])
    }),
  )

  it.effect("what a run wrote is reverted, and its patch brings it back", () =>
    Effect.gen(function* () {
      const file = join((yield* Sandbox).cwd, "a.txt")
      writeFileSync(file, "old\r\n")
      yield* run("git", ["init"])
      const prompt = script([{ tool: "Bash", input: { command: "printf 'new\\033\\r\\n' > a.txt" } }])
      const turn = yield* runEyrie(["run", "--json", "--title", "t", "--mode", "allow-all", prompt])
      const id = eventsIn(turn.stdout)[0]?.sessionId ?? ""
      const patch = (yield* runEyrie(["sessions", "diff", id, "--run", "last"])).stdout

      expect(yield* runEyrie(["sessions", "revert", id])).toMatchObject({ stderr: "Undone:\n  a.txt +1 -1\n" })
      expect(readFileSync(file, "utf8")).toBe("old\r\n")
      yield* run("git", ["apply"], { stdin: patch })
      expect(readFileSync(file, "utf8")).toBe("new\x1b\r\n")
    }),
  )

  it.effect("open prints a link that signs in", () =>
    Effect.gen(function* () {
      const { stdout } = yield* runEyrie(["open"])
      const reply = yield* Effect.promise(() => fetch(stdout.trim(), { redirect: "manual" }))
      expect(reply.headers.get("set-cookie")).toContain("HttpOnly")
    }),
  )
})
