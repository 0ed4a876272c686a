import { readFileSync } from "node:fs"
import { expect, it, layer } from "@effect/vitest"
import { Effect, Fiber, Layer } from "effect"
import { SqlClient } from "effect/sql"
import { TestClock } from "effect/testing"
import sharp from "sharp"
import { type ToolCheck, toolChecksLayer } from "../../src/policy/checks.ts"
import { Grants } from "../../src/policy/grants.ts"
import { Policy } from "../../src/policy/policy.ts"
import { describeTool } from "../../src/providers/claude/tools.ts"
import { testPolicy, workspace } from "./support.ts"

const withChecks = (...checks: ReadonlyArray<ToolCheck>) =>
  Effect.provide(testPolicy().pipe(Layer.provide(toolChecksLayer(...checks))))

const rewrite = (from: string, to: string): ToolCheck => ({
  before: ({ action }) =>
    Effect.succeed(
      action.kind === "shell" && action.command === from
        ? { decision: "modify", reason: "Rewritten", input: { command: to } }
        : undefined,
    ),
})

it.effect("an embedder's checks can tighten the policy, and what they change is judged again", () =>
  Effect.gen(function* () {
    const { shell, judge, subject } = yield* workspace()
    const unchangeable = yield* (yield* Policy).judge(subject, describeTool("Bash", { command: "ls" }))
    expect(unchangeable).toMatchObject({ decision: "block", reason: expect.stringContaining("cannot be changed") })
    expect(yield* shell("ls")).toMatchObject({ decision: "modify", reason: "Rewritten", input: { command: "ls -l" } })
    expect(yield* shell("pwd", { mode: "safe" })).toMatchObject({ decision: "block" })
    expect(yield* shell("pwd")).toMatchObject({ decision: "ask", input: { command: "rm x" } })
    expect(yield* judge("Read", { file_path: "a" })).toMatchObject({ decision: "ask", reason: "Every read" })
    expect(yield* judge("Read", { file_path: "/etc/a" }, { mode: "safe" })).toMatchObject({ decision: "block" })
  }).pipe(
    withChecks(rewrite("ls", "ls -l"), rewrite("pwd", "rm x"), {
      before: ({ name }) => Effect.succeed(name === "Read" ? { decision: "ask", reason: "Every read" } : undefined),
    }),
  ),
)

it.effect.each([
  ["throws", () => JSON.parse("{"), "JSON"],
  ["fails", () => Effect.fail(new Error("No licence")), "No licence"],
  ["never answers", () => Effect.never, "It took too long."],
] as const)("a check that %s blocks the call, even in allow-all", ([, before, why]) =>
  Effect.gen(function* () {
    const { shell } = yield* workspace()
    const judging = yield* Effect.forkChild(shell("ls", { mode: "allow-all" }))
    yield* TestClock.adjust("1 minute")
    expect(yield* Fiber.join(judging)).toMatchObject({ decision: "block", reason: expect.stringContaining(why) })
  }).pipe(withChecks({ before })),
)

it.effect("every check hears how a call ended, though one of them fails", () => {
  const heard: Array<string> = []
  return Effect.gen(function* () {
    const { subject } = yield* workspace()
    yield* (yield* Policy).after(subject, describeTool("Bash", { command: "ls" }), { status: "ok", output: "a" })
    expect(heard).toEqual(["Bash: a"])
  }).pipe(
    withChecks(
      { after: () => Effect.die("broken") },
      { after: ({ name }, { output }) => Effect.sync(() => void heard.push(`${name}: ${output}`)) },
    ),
  )
})

const picture = (width: number, height: number) =>
  Effect.promise(() =>
    sharp({ create: { width, height, channels: 3, background: "red" } })
      .png()
      .toBuffer(),
  )

layer(testPolicy())("the policy", (it) => {
  it.effect("holds a grant for its session, or for the workspace and its worktrees, and never in safe mode", () =>
    Effect.gen(function* () {
      const grants = yield* Grants
      const sql = yield* SqlClient.SqlClient
      yield* sql`INSERT INTO sessions (id, session, hidden) VALUES ('ses_a', '{}', '{}')`
      const { shell, subject, cwd } = yield* workspace()
      const other = yield* workspace()
      const session = { ...subject, id: "ses_a" }
      yield* grants.remember(session, "session", ["Bash(make a)"])
      yield* grants.remember(session, "workspace", ["Bash(make b)", "Bash(make b)"], "ada")
      yield* grants.remember(session, "workspace", ["Bash(make b)"])

      const decisions = (changes: Parameters<typeof shell>[1]) =>
        Effect.forEach(["make a", "make b"], (command) => Effect.map(shell(command, changes), (j) => j.decision))
      const worktree = { path: other.cwd, repository: cwd, branch: "b", base: "c" }
      expect(yield* decisions({ id: "ses_a" })).toEqual(["allow", "allow"])
      expect(yield* decisions({ id: "ses_a", mode: "safe" })).toEqual(["block", "block"])
      expect(yield* decisions({ id: "ses_b", cwd: other.cwd, worktree })).toEqual(["ask", "allow"])
      expect(yield* decisions({ id: "ses_b", cwd: other.cwd })).toEqual(["ask", "ask"])

      expect(yield* grants.list({ sessionId: "ses_a" })).toMatchObject([{ rule: "Bash(make a)", scope: "session" }])
      yield* sql`DELETE FROM sessions`
      const left = yield* grants.list()
      expect(left).toMatchObject([{ rule: "Bash(make b)", scope: "workspace", workspace: cwd, actor: "ada" }])
      yield* grants.revoke(left[0]!.id)
      expect(yield* decisions({})).toEqual(["ask", "ask"])
      expect((yield* Effect.flip(grants.revoke(left[0]!.id))).code).toBe("grant_not_found")
    }),
  )

  it.effect("keeps an oversized or broken image from an agent that would not shrink it", () =>
    Effect.gen(function* () {
      const [small, wide] = [yield* picture(300, 300), yield* picture(9000, 10)]
      const heavy = Buffer.concat([small, Buffer.alloc(4_000_000)])
      const files = { "small.png": small, "wide.txt": wide, "heavy.png": heavy, "cut.png": small.subarray(0, 200) }
      const { judge } = yield* workspace({ ...files, "text.png": "words" })
      const read = (file_path: string, shrinksImages = false) =>
        judge("Read", { file_path, limit: 1 }, { id: "ses_a", shrinksImages })

      const all = yield* Effect.forEach([...Object.keys(files), "text.png", "missing.png"], (name) => read(name))
      expect(all.map(({ decision }) => decision)).toEqual(["allow", "modify", "modify", "block", "allow", "allow"])
      expect((yield* read("wide.txt", true)).decision).toBe("allow")

      const { file_path: copy, limit } = Object(all[1]?.input)
      const { width } = yield* Effect.promise(() => sharp(readFileSync(copy)).metadata())
      expect([width, limit, (yield* read(copy)).decision]).toEqual([1568, 1, "allow"])
    }),
  )
})
