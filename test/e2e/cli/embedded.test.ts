/** Commands with no daemon, on the real agent. */
import { existsSync, readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { script } from "../../../src/testing/index.ts"
import { endings, ofType, said } from "../../support/events.ts"
import { brokenGuarantees } from "../../support/guarantees.ts"
import { sandboxProcesses } from "../../support/processes.ts"
import { eventually } from "../../support/wait.ts"
import { Sandbox } from "../../support/sandbox.ts"
import { runEyrie, startEyrie } from "../../support/spawn.ts"
import { eventsIn, jsonOf } from "./support.ts"

const sandboxed = Effect.provide(Sandbox.layer())

it.live("the demo makes real tool calls, says that it is one, and leaves nothing", () =>
  Effect.gen(function* () {
    const { env, dataDir, model } = yield* Sandbox
    const { code, stdout, stderr } = yield* runEyrie(["run", "--demo", "hello"])
    expect(stderr).toMatch(/^Demo: .*scripted[^]*✓ Bash ls -R · \d+ lines\n✓ Read src\/slugify.js/)
    expect(stdout).toMatch(/^I'll take a look at the project first.\nThis is \*\*slugify/)
    expect({ code, left: readdirSync(env.TMPDIR ?? ""), stored: existsSync(dataDir), calls: model.requests }).toEqual({
      code: 0,
      left: [],
      stored: false,
      calls: [],
    })
  }).pipe(sandboxed),
)

it.live("several runs share a new data folder at once, and a later one goes on with its session", () =>
  Effect.gen(function* () {
    const { model } = yield* Sandbox
    const names = ["red", "green", "blue"]
    const runs = yield* Effect.forEach(names, (name) => runEyrie(["run", "--json", "--title", name, name]), {
      concurrency: "unbounded",
    })
    expect(runs.map(({ code, stderr }) => ({ code, stderr }))).toEqual(names.map(() => ({ code: 0, stderr: "" })))
    const logs = runs.map(({ stdout }) => eventsIn(stdout))
    expect(logs.map(said)).toEqual([["ok: red"], ["ok: green"], ["ok: blue"]])
    expect(logs.flatMap((log) => brokenGuarantees(log))).toEqual([])

    const start = logs[1]?.[0]?.sessionId.slice(4, 12) ?? ""
    expect(yield* runEyrie(["run", "-s", start, "-"], { stdin: "\ufeffagain\r\n" })).toMatchObject({ code: 0 })
    expect(JSON.stringify(model.requests.at(-1)?.body.messages)).toMatch(/ok: green.*"again/)
    expect(yield* sandboxProcesses).toEqual([])
  }).pipe(sandboxed),
)

it.live("without a terminal a write is denied, and the flag that is named lets it through", () =>
  Effect.gen(function* () {
    const { cwd } = yield* Sandbox
    const prompt = script([{ tool: "Bash", input: { command: "touch made" } }])
    const denied = yield* runEyrie(["run", "--title", "t", prompt])
    const [, rule = ""] = /pass: --allow '(.+)'\n/.exec(denied.stderr) ?? []
    expect([denied.code, existsSync(join(cwd, "made"))]).toEqual([0, false])
    const allowed = yield* runEyrie(["run", "--continue", "--allow", rule, prompt])
    expect([allowed.code, existsSync(join(cwd, "made"))]).toEqual([0, true])
  }).pipe(sandboxed),
)

it.live("Ctrl-C cancels the turn, ends its shell command, and exits 130", () =>
  Effect.gen(function* () {
    const prompt = script([{ tool: "Bash", input: { command: "touch started && tail -f started" } }])
    const run = yield* startEyrie(["run", "--json", "--title", "t", "--mode", "allow-all", prompt])
    const { cwd } = yield* Sandbox
    yield* eventually(() => expect(existsSync(join(cwd, "started"))).toBe(true))
    const { code, stdout } = yield* run.stop("SIGINT")
    const events = eventsIn(stdout)
    expect({ code, endings: endings(events), calls: ofType(events, "tool.completed").length }).toEqual({
      code: 130,
      endings: ["cancelled"],
      calls: 1,
    })
    expect(yield* sandboxProcesses).toEqual([])
  }).pipe(sandboxed),
)

it.live("with an output schema, stdout holds the value alone, and an attachment reaches the model", () =>
  Effect.gen(function* () {
    const { cwd, model } = yield* Sandbox
    const schema = { type: "object", properties: { ok: { type: "boolean" } }, required: ["ok"] }
    writeFileSync(join(cwd, "schema.json"), `\ufeff${JSON.stringify(schema)}\r\n`)
    writeFileSync(join(cwd, "notes.txt"), "The password is swordfish.")
    const flags = ["--title", "t", "--output-schema", "schema.json", "--attach", "notes.txt"]
    const { code, stdout } = yield* runEyrie(["run", ...flags, script([{ text: '{"ok": true}' }])])
    expect({ code, value: JSON.parse(stdout) }).toEqual({ code: 0, value: { ok: true } })
    expect(JSON.stringify(model.requests.at(-1)?.body)).toContain("swordfish")
  }).pipe(sandboxed),
)

it.live("a missing agent is exit 2 for run, and a failed check for doctor", () =>
  Effect.gen(function* () {
    const env = { EYRIE_CLAUDE_BIN: "/nowhere/claude" }
    expect(yield* runEyrie(["run", "hi"], { env })).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining("/nowhere/claude"),
    })
    expect(yield* runEyrie(["doctor"], { env })).toMatchObject({ code: 1, stdout: expect.stringContaining("✗ claude") })
    expect(yield* jsonOf("doctor")).toContainEqual({
      name: "claude",
      status: "ok",
      detail: expect.stringMatching(/^2\./),
    })
  }).pipe(sandboxed),
)
