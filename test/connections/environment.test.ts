import { assert, it } from "@effect/vitest"
import { Effect } from "effect"
import { agentEnvironment, checkEnvironment } from "../../src/connections/environment.ts"

it("an agent inherits the allow-list and what its session names, and nothing of Eyrie's", () => {
  const inherited = { PATH: "/bin", LC_ALL: "C", https_proxy: "http://proxy", CARGO_HOME: "/cargo", GH_TOKEN: "passed" }
  const withheld = {
    ANTHROPIC_API_KEY: "k",
    AWS_SECRET_ACCESS_KEY: "k",
    NODE_OPTIONS: "-r x",
    PATHS: "",
    TZ: undefined,
  }
  const env = agentEnvironment(
    { ...inherited, ...withheld, HOME: "/daemon", EYRIE_TOKEN: "admin" },
    { env: { HOME: "/session", EMPTY: "", EYRIE_URL: "x" }, passEnv: ["GH_TOKEN", "EYRIE_TOKEN", "UNSET", "toString"] },
  )
  assert.deepStrictEqual(env, { ...inherited, HOME: "/session", EMPTY: "" })
})

it.effect.each([
  [{ env: { "": "x" } }, "a name is letters"],
  [{ env: { "1A": "x" } }, "a name is letters"],
  [{ passEnv: ["KEY=s3cret"] }, '"KEY=…"'],
  [{ passEnv: ["EYRIE_TOKEN"] }, "Eyrie's own"],
  [{ env: { A: "s3cret\0" } }, "NUL"],
  [{ env: { A: "é".repeat(64 * 1024) } }, "128 KiB"],
] as const)("a variable that no agent can be given is refused with its reason (%#)", ([settings, reason]) =>
  Effect.gen(function* () {
    const { message } = yield* Effect.flip(checkEnvironment(settings))
    assert.include(message, reason)
    assert.notInclude(message, "s3cret")
  }),
)
