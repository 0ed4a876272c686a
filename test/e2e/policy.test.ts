import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { Grants } from "../../src/policy/grants.ts"
import { Sessions } from "../../src/sessions/sessions.ts"
import { script } from "../../src/testing/index.ts"
import { plant } from "../policy/support.ts"
import { endings, ofType } from "../support/events.ts"
import { newSession, testEyrie, turn } from "../support/eyrie.ts"
import { lastModelRequest, Sandbox } from "../support/sandbox.ts"
import { answerNext, bash, freshFolder, outputs, pending, read, statuses, write } from "./policy-support.ts"

const start = (id: string, steps: Parameters<typeof script>[0]) => Effect.forkChild(turn(id, script(steps)))

layer(testEyrie({ config: { rules: { deny: ["Bash(rm:*)"] } } }), { excludeTestServices: true })(
  "the policy and approvals, with the real CLI",
  (it) => {
    it.effect("each mode decides what is on disk afterwards, and a deny rule holds in all", () =>
      Effect.gen(function* () {
        const sessions = yield* Sessions
        const cwd = yield* freshFolder({ keep: "kept" })
        const { id } = yield* newSession({ cwd, unattended: true })
        const made = []
        for (const mode of ["safe", "ask", "accept-edits", "allow-all"] as const) {
          yield* sessions.update(id, { mode })
          const tools = [write(join(cwd, `${mode}.edit`)), bash(`touch ${mode}.shell`), bash("env rm keep")]
          const events = yield* turn(id, script([{ tools: [...tools, bash("cat keep | wc -c")] }]))
          expect(outputs(events).slice(2)).toEqual(["The rule Bash(rm:*) denies this.", "4"])
          made.push(ofType(events, "tool.completed").flatMap(({ rules = [] }) => rules))
        }
        expect(readdirSync(cwd)).toEqual(["accept-edits.edit", "allow-all.edit", "allow-all.shell", "keep"])
        expect(made).toEqual([
          ["Edit(./safe.edit)", "Bash(touch safe.shell)"],
          ["Edit(./ask.edit)", "Bash(touch ask.shell)"],
          ["Bash(touch accept-edits.shell)"],
          [],
        ])
        expect(yield* lastModelRequest).toContain("Blocked in safe mode: it writes safe.edit.")

        const { dataDir } = yield* Sandbox
        plant(dataDir, { "note.txt": "private" })
        expect(statuses(yield* turn(id, script([read(join(dataDir, "note.txt"))])))).toEqual(["denied"])
      }),
    )

    it.effect("judges a relative path from where the shell has gone", () =>
      Effect.gen(function* () {
        const cwd = yield* freshFolder({ "sub/note": "-> /etc/passwd", note: "plain" })
        const { id } = yield* newSession({ cwd, mode: "safe" })
        const steps = [bash("cat note"), bash("cd sub"), bash("cat note"), read("note"), bash("cat ../note")]
        expect(statuses(yield* turn(id, script(steps)))).toEqual(["ok", "ok", "denied", "denied", "ok"])

        const prompt = script([write(join(cwd, "by-sub-agent")), bash("touch by-sub-agent")])
        const input = { description: "Try", prompt, run_in_background: false, mode: "bypassPermissions" }
        expect(statuses(yield* turn(id, script([{ tool: "Agent", input }])))).toEqual(["denied", "denied", "ok"])
        expect(readdirSync(cwd, { recursive: true })).toEqual(["note", "sub", "sub/note"])
      }),
    )

    it.effect("carries out each kind of answer", () =>
      Effect.gen(function* () {
        const sessions = yield* Sessions
        const cwd = yield* freshFolder({ "a.txt": "one\ntwo\n" })
        const { id } = yield* newSession({ cwd })
        const file_path = join(cwd, "a.txt")
        const run = yield* start(id, [
          read(file_path),
          { tool: "Edit", input: { file_path, old_string: "two", new_string: "2" } },
          bash("touch refused"),
          bash("touch asked-for"),
          write(join(cwd, ".git/config")),
          write(join(cwd, "after-the-change")),
        ])
        const edit = yield* answerNext(id, { decision: "allow", actor: "ada" })
        expect(edit.preview).toBe("--- a.txt\n+++ a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n")
        const late = yield* Effect.flip(sessions.answer(edit.approvalId, { decision: "deny" }))
        expect(late.code).toBe("approval_settled")

        expect((yield* answerNext(id, { decision: "deny", message: "Not that one" })).preview).toBe("touch refused")
        const forbidden = yield* Effect.flip(answerNext(id, { decision: "allow", input: { command: "rm a.txt" } }))
        expect(forbidden.code).toBe("blocked_by_policy")
        yield* answerNext(id, { decision: "allow", input: { command: "touch changed" } })

        yield* pending(id)
        yield* sessions.update(id, { mode: "accept-edits" })
        yield* answerNext(id, { decision: "allow" })

        const events = yield* Fiber.join(run)
        expect(statuses(events)).toEqual(["ok", "ok", "denied", "ok", "ok", "ok"])
        expect(ofType(events, "approval.resolved")).toMatchObject([{ actor: "ada" }, { decision: "deny" }, {}, {}])
        expect(readdirSync(cwd)).toEqual([".git", "a.txt", "after-the-change", "changed"])
        expect(readFileSync(file_path, "utf8")).toBe("one\n2\n")
        expect(yield* lastModelRequest).toContain("Not that one")

        const question = { question: "Which?", header: "Pick", multiSelect: false }
        const options = ["Red", "Blue"].map((label) => ({ label, description: label }))
        const asking = yield* start(id, [{ tool: "AskUserQuestion", input: { questions: [{ ...question, options }] } }])
        const asked = yield* answerNext(id, { decision: "allow", answers: { "Which?": "Mauve" } })
        expect(asked).toMatchObject({ kind: "question", questions: [{ ...question, options }] })
        expect(outputs(yield* Fiber.join(asking))).toEqual([expect.stringContaining("Mauve")])
      }),
    )

    it.effect("remembers just what was asked, for the workspace, until it is revoked", () =>
      Effect.gen(function* () {
        const grants = yield* Grants
        const cwd = yield* freshFolder()
        const first = yield* newSession({ cwd })
        const run = yield* start(first.id, [bash("mkdir -p a")])
        yield* answerNext(first.id, { decision: "allow", remember: "workspace", actor: "ada" })
        yield* Fiber.join(run)

        const { id } = yield* newSession({ cwd, unattended: true })
        const tools = [bash("mkdir -p a"), bash("mkdir -p b"), bash("mkdir -p a && touch c")]
        expect(statuses(yield* turn(id, script([{ tools }])))).toEqual(["ok", "denied", "denied"])
        const held = yield* grants.list({ workspace: cwd })
        expect(held).toMatchObject([{ rule: "Bash(mkdir -p a)", scope: "workspace", actor: "ada" }])
        yield* grants.revoke(held[0]!.id)
        expect(statuses(yield* turn(id, script([bash("mkdir -p a")])))).toEqual(["denied"])
      }),
    )

    it.effect("keeps several approvals pending, and an interrupt withdraws the rest", () =>
      Effect.gen(function* () {
        const sessions = yield* Sessions
        const cwd = yield* freshFolder()
        const outside = yield* freshFolder({ a: "", b: "", c: "" })
        const { id } = yield* newSession({ cwd })
        const run = yield* start(id, [{ tools: ["a", "b", "c"].map((name) => read(join(outside, name))) }])
        const all = yield* pending(id, 3)
        yield* sessions.answer(all[1]!.approvalId, { decision: "deny" })
        yield* sessions.interrupt(id)
        const events = yield* Fiber.join(run)
        const decisions = ofType(events, "approval.resolved").map(({ decision }) => decision)
        expect([decisions, endings(events)]).toEqual([["deny", "withdrawn", "withdrawn"], ["cancelled"]])
        expect(yield* sessions.approvals(id)).toEqual([])
      }),
    )

    it.effect("puts a plan before a person, and lets the agent draft it unasked", () =>
      Effect.gen(function* () {
        const cwd = yield* freshFolder()
        const { id } = yield* newSession({ cwd, providerOptions: { planMode: true } })
        yield* turn(id, "Think first")
        const [planFile = ""] = /\/[\w./-]+\/plans\/[\w-]+\.md/.exec(yield* lastModelRequest) ?? []
        const run = yield* start(id, [write(planFile, "# Steps"), { tool: "ExitPlanMode", input: {} }])
        expect(yield* answerNext(id, { decision: "allow" })).toMatchObject({ kind: "plan", preview: "# Steps" })
        expect(statuses(yield* Fiber.join(run))).toEqual(["ok", "ok"])
        expect(existsSync(planFile)).toBe(true)
      }),
    )

    it.effect("lets the agent read its own long results and background output in safe mode", () =>
      Effect.gen(function* () {
        const { id } = yield* newSession({ cwd: yield* freshFolder(), mode: "safe" })
        const background = { tool: "Bash", input: { command: "echo hello", run_in_background: true } }
        const events = yield* turn(id, script([bash("seq 30000"), background]))
        const files = outputs(events).map((output) => /\/\S+\.(txt|output)/.exec(output)?.[0] ?? output)
        const tools = files.map((file_path) => ({ tool: "Read", input: { file_path, limit: 1 } }))
        expect(statuses(yield* turn(id, script([{ tools }])))).toEqual(["ok", "ok"])
      }),
    )
  },
)
