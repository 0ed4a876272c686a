/** Commands as clients of one daemon, on the fake agent. */
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { fakeScript, type FakeStep } from "../../../src/testing/index.ts"
import { endings, ofType } from "../../support/events.ts"
import { Sandbox } from "../../support/sandbox.ts"
import { eyrieBin, run, runEyrie, startEyrie } from "../../support/spawn.ts"
import { eventually } from "../../support/wait.ts"
import { ask, eventsIn, jsonOf, SharedDaemon } from "./support.ts"

const STALL = fakeScript([{ say: "Working", stall: true }])

const newSession = (fields: object = {}) =>
  Sandbox.use(({ cwd }) => ask(({ sessions }) => sessions.create({ cwd, title: "t", ...fields })))

const logOf = (id: string) => ask(async ({ sessions }) => (await sessions.history(id)).items)

const play = (steps: ReadonlyArray<FakeStep>, ...flags: ReadonlyArray<string>) =>
  runEyrie(["run", "--title", "t", ...flags, fakeScript(steps)])

layer(SharedDaemon.layer({ claude: "fake" }), { excludeTestServices: true })((it) => {
  it.effect.each([
    [["run"], "The prompt is empty"],
    [["run", "--mode", "yolo", "hi"], "accept-edits"],
    [["run", "--cwd", "missing", "hi"], "missing"],
    [["run", "--attach", "missing.png", "hi"], "missing.png: there is no such file"],
    [["run", "--output-schema", '{"$ref": "#/missing"}', "hi"], "missing"],
    [["run", "-s", "ffff0000", "hi"], 'There is no session "ffff0000"'],
    [["sesions"], "sessions"],
    [["chat"], "needs a terminal"],
  ] as const)("bad usage is exit 2 with its cause, and stores nothing: %j", ([args, cause]) =>
    Effect.gen(function* () {
      expect(yield* runEyrie(args)).toEqual({
        code: 2,
        signal: null,
        stdout: "",
        stderr: expect.stringContaining(cause),
      })
      expect(yield* ask(({ sessions }) => sessions.list())).toEqual({ items: [], nextCursor: null })
    }),
  )

  it.effect("flags become the session's fields, and a later --allow keeps its deny rules", () =>
    Effect.gen(function* () {
      const { cwd } = yield* Sandbox
      const flags = `--key fields --model m --thinking high --mode safe --deny Edit --tools Read,Grep --add-dir .
        --system-prompt Hi --env A=b=c --env B= --pass-env TZ --no-user-config --max-cost 1.5 --max-turns 3 --label a --label b
        --status new --metadata {"n":1} --keep-raw`
      const { code, stdout } = yield* play([{ say: "Hi" }], "--json", ...flags.split(/\s+/))
      const id = eventsIn(stdout)[0]?.sessionId ?? ""
      yield* runEyrie(["sessions", "set", id, "--allow", "Bash(ls:*)", "--max-tokens", "900"])
      expect(code).toBe(0)
      expect(yield* jsonOf("sessions", "show", id.slice(4, 12))).toMatchObject({
        cwd,
        key: "fields",
        model: "m",
        thinking: "high",
        mode: "safe",
        rules: { allow: ["Bash(ls:*)"], deny: ["Edit"] },
        tools: ["Read", "Grep"],
        additionalDirectories: [cwd],
        systemPrompt: "Hi",
        env: { A: "***", B: "***" },
        passEnv: ["TZ"],
        userConfig: false,
        unattended: true,
        budget: { maxCostUsd: 1.5, maxTokens: 900 },
        maxTurns: 3,
        labels: ["a", "b"],
        status: "new",
        metadata: { n: 1 },
        keepRaw: true,
      })
    }),
  )

  it.effect("no control sequence of an agent is printed, and a failed turn is exit 1", () =>
    Effect.gen(function* () {
      const { code, stdout, stderr } = yield* play([
        { say: "\x1b]0;title\x07" },
        { stderr: "\x1b[2Jboom" },
        { exit: 3 },
      ])
      expect({ code, stdout }).toEqual({ code: 1, stdout: "␛]0;title␇\n" })
      expect(stderr).toContain("boom")
      expect(stderr).not.toContain("\x1b")
    }),
  )

  it.effect("a closed pipe neither crashes a run nor keeps a tail alive", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const pipeline = 'set -o pipefail; "$0" run -s "$1" --json "$2" | true && "$0" sessions tail "$1" | true'
      const prompt = fakeScript([{ say: "line\n", repeat: 100 }])
      expect(yield* run("bash", ["-c", pipeline, eyrieBin, id, prompt])).toMatchObject({ code: 0, stderr: "" })
      expect(endings(yield* logOf(id))).toEqual(["completed"])
    }),
  )

  it.effect("--timeout interrupts the turn and is exit 1", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const { code, stderr } = yield* runEyrie(["run", "-s", id, "--timeout", "0.3", STALL])
      expect([code, stderr]).toEqual([1, expect.stringContaining("over 0.3 s (--timeout)")])
      const [input] = ofType(yield* logOf(id), "input.accepted")
      expect(yield* ask(({ sessions }) => sessions.result(id, input?.inputId ?? ""))).toMatchObject({
        status: "cancelled",
      })
    }),
  )

  it.effect("Ctrl-C on a queued input leaves the run of another alone, which `sessions interrupt` ends", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const first = yield* startEyrie(["run", "-s", id, STALL])
      yield* first.printed(/Working/)
      const second = yield* startEyrie(["run", "-s", id, "--json", "next"])
      yield* second.printed(/input.accepted/)
      const { code, stdout } = yield* second.stop("SIGINT")
      expect([code, ...eventsIn(stdout).map(({ type }) => type)]).toEqual([130, "input.accepted", "input.withdrawn"])
      expect(endings(yield* logOf(id))).toEqual([])

      yield* runEyrie(["sessions", "interrupt", id])
      expect(yield* first.finished).toMatchObject({ code: 130 })
    }),
  )

  it.effect("an approval is listed, allowed and remembered, and its grant revoked", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const text = fakeScript([{ tool: "Bash", input: { command: "git commit -m hi" } }])
      const turn = yield* startEyrie(["run", "-s", id, "--no-unattended", text])
      yield* eventually(ask(async ({ approvals }) => expect(await approvals.list(id)).toHaveLength(1)))
      const [, short = ""] = /^(apr_\w+) .*git commit/m.exec((yield* runEyrie(["approvals", "ls"])).stdout) ?? []
      expect(yield* runEyrie(["approvals", "allow", short, "--remember", "session"])).toMatchObject({ code: 0 })
      expect(yield* turn.finished).toMatchObject({ code: 0, stderr: expect.stringContaining("✓ Bash git commit") })

      const [grant] = yield* jsonOf("grants", "ls", "--session", id)
      expect(yield* runEyrie(["grants", "revoke", grant.id])).toMatchObject({ stderr: `Revoked ${grant.rule}.\n` })
      expect(yield* ask(({ policy }) => policy.grants())).toEqual([])
    }),
  )

  it.effect("a script denies the approvals of a session that stays attended", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession()
      const { code, stderr } = yield* play([{ tool: "Bash", input: { command: "npm test" } }], "-s", id)
      expect([code, stderr]).toEqual([0, expect.stringContaining("--allow 'Bash(npm test")])
      expect(ofType(yield* logOf(id), "approval.resolved")).toMatchObject([{ decision: "deny" }])
      expect(yield* ask(({ sessions }) => sessions.get(id))).toMatchObject({ unattended: false })
    }),
  )

  it.effect("sessions are listed as a table, and a mistyped id removes none", () =>
    Effect.gen(function* () {
      const { id } = yield* newSession({ title: "Two\nlines", labels: ["listed"] })
      const { stdout } = yield* runEyrie(["sessions", "ls", "--label", "listed"])
      expect(stdout.replace(/\d+s ago +/, "0s ago   ")).toBe(
        `ID            STATE  UPDATED  COST   FOLDER  TITLE\n${id.slice(0, 12)}  idle   0s ago   $0.00  work    Two lines #listed\n`,
      )
      expect(yield* runEyrie(["sessions", "rm", id, "ffff0000"])).toMatchObject({ code: 2 })
      expect(yield* runEyrie(["sessions", "rm", id])).toMatchObject({ code: 0, stderr: `Removed ${id}.\n` })
    }),
  )

  it.effect("a token works at EYRIE_URL within its scope, until it is revoked", () =>
    Effect.gen(function* () {
      const { url } = yield* SharedDaemon
      const { id, secret } = yield* jsonOf("tokens", "create", "reader")
      const env = { EYRIE_URL: url, EYRIE_TOKEN: secret, EYRIE_DATA_DIR: "elsewhere" }
      expect(yield* runEyrie(["run", "hi"], { env })).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("drive"),
      })
      yield* runEyrie(["tokens", "revoke", id])
      expect(yield* runEyrie(["sessions", "ls"], { env })).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("revoked"),
      })
    }),
  )

  it.effect("policy check explains a decision", () =>
    Effect.gen(function* () {
      const { stdout } = yield* runEyrie(["policy", "check", "Bash", "ls && npm test"])
      expect(stdout).toMatch(/^ask: .+\nTo let it through: --allow 'Bash\(npm test[^)]*\)'\n$/)
    }),
  )
})
