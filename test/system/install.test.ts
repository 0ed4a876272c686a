/** The ways in which a newcomer gets Eyrie. Each starts from the last commit, outside the checkout. */
import { execFile } from "node:child_process"
import { cpSync, readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import manifest from "../../package.json" with { type: "json" }
import { sandboxProcesses } from "../support/processes.ts"
import { projectRoot, Sandbox } from "../support/sandbox.ts"
import { run, start } from "../support/spawn.ts"
import { systemTool } from "../support/system-tools.ts"
import { eventually } from "../support/wait.ts"

/** Runs git or npm with this machine's settings, which name its registry. No agent runs this way. */
const tool = (cwd: string, file: string, ...args: Array<string>) =>
  Effect.promise(() => promisify(execFile)(file, args, { cwd, encoding: "utf8" }))

/** What npm needs in the sandbox to reach the same registry and cache. */
const npmSettings = Effect.gen(function* () {
  const settings = ["userconfig", "globalconfig", "registry", "cache"].map((name) =>
    Effect.map(tool(projectRoot, "npm", "config", "get", name), ({ stdout }) => [`npm_config_${name}`, stdout.trim()]),
  )
  const network = Object.entries(process.env).filter(([name]) => /_proxy$|^NODE_EXTRA_CA_CERTS$/i.test(name))
  return Object.fromEntries([...network, ...(yield* Effect.all(settings))])
})

const clone = Effect.gen(function* () {
  const { root } = yield* Sandbox
  yield* tool(root, "git", "clone", "--quiet", projectRoot, "clone")
  return join(root, "clone")
})

const expectDemo = (demo: { code: number | null; stdout: string; stderr: string }) => {
  expect(demo.code, demo.stderr).toBe(0)
  const events = demo.stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))
  expect(events).toContainEqual(expect.objectContaining({ type: "tool.completed", status: "ok" }))
  expect(events).toContainEqual(expect.objectContaining({ type: "run.completed", status: "completed" }))
}

/** Installs Eyrie into an empty project, and uses its executable, its three entries and their types. */
const installAndUse = Effect.fnUntraced(function* (source: string) {
  const { cwd } = yield* Sandbox
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ type: "module" }))
  const beside = [`effect@${manifest.dependencies.effect}`, `@types/node@${manifest.devDependencies["@types/node"]}`]
  yield* tool(cwd, "npm", "install", "--no-audit", "--prefer-offline", source, ...beside)

  expectDemo(yield* run(join(cwd, "node_modules", ".bin", "eyrie"), ["run", "--demo", "--json", "hello"]))

  cpSync(join(import.meta.dirname, "consumer.mts"), join(cwd, "consumer.mts"))
  const tsc = join(projectRoot, "node_modules", ".bin", "tsc")
  const compiled = yield* run(tsc, ["--strict", "--module", "nodenext", "--types", "node", "consumer.mts"])
  expect(compiled).toMatchObject({ code: 0, stdout: "" })
  for (const node of [process.execPath, systemTool("node24")]) {
    expect(yield* run(node, ["consumer.mjs"])).toMatchObject({ code: 0, stdout: "real\nfake\nfunction\n" })
  }
})

// With no executable named, Eyrie must find the one that was installed with it.
const newMachine = Sandbox.layer({ env: { EYRIE_CLAUDE_BIN: undefined } })

it.live("in a fresh clone, npm start is the first command, and the tarball packed there installs", () =>
  Effect.gen(function* () {
    const cwd = yield* clone
    const npm = systemTool("npm")
    const options = { cwd, env: yield* npmSettings }
    expectDemo(yield* run(npm, ["start", "--silent", "--", "run", "--demo", "--json", "hello"], options))

    const daemon = yield* start(npm, ["start", "--", "--port", "0"], options)
    yield* daemon.printed(/^eyrie listening on /m)
    yield* daemon.stop("SIGTERM")
    yield* eventually(Effect.map(sandboxProcesses, (left) => expect(left).toEqual([])))

    yield* tool(cwd, "npm", "pack")
    yield* installAndUse(join(cwd, readdirSync(cwd).find((name) => name.endsWith(".tgz")) ?? ""))
  }).pipe(Effect.provide(newMachine)),
)

it.live("it installs from a git URL", () => installAndUse(`git+file://${projectRoot}`).pipe(Effect.provide(newMachine)))
