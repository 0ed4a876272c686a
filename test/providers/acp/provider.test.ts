/** What a declared agent is allowed, before any process is started. */
import { mkdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import type { CreateSession } from "../../../src/domain/session.ts"
import { Providers } from "../../../src/providers/registry.ts"
import { newSession, testEyrie } from "../../support/eyrie.ts"
import { Sandbox } from "../../support/sandbox.ts"

const agents = {
  asks: { command: "no-such-agent", asksBeforeEveryTool: true, workspaceConfig: [".agent"] },
  bare: { command: "no-such-agent", lacks: ["cost", "resume"] as const },
}

const outcome = (fields: Partial<CreateSession>) =>
  Effect.match(newSession({ provider: "asks", ...fields }), { onSuccess: () => "made", onFailure: ({ code }) => code })

layer(testEyrie({ claude: "fake", config: { agents } }), { excludeTestServices: true })((it) => {
  it.effect("grades an agent by its declaration", () =>
    Effect.gen(function* () {
      const { capabilities } = yield* (yield* Providers).get("bare")
      expect(capabilities).toMatchObject({ policy: "none", cost: "none", resume: "emulated", images: "native" })
    }),
  )

  it.effect.each<[Partial<CreateSession>, string]>([
    [{ mode: "ask" }, "made"],
    [{ provider: "bare", mode: "allow-all" }, "made"],
    [{ provider: "bare", mode: "ask" }, "policy_unsupported"],
    [{ provider: "bare", mode: "allow-all", rules: { deny: ["Bash"] } }, "policy_unsupported"],
    [{ tools: ["Read"] }, "tools_unsupported"],
    [{ maxTurns: 3 }, "max_turns_unsupported"],
    [{ providerOptions: { a: 1 } }, "invalid_provider_options"],
  ])("answers a session with %j", ([fields, expected]) =>
    Effect.map(outcome(fields), (got) => expect(got).toBe(expected)),
  )

  it.effect("keeps the agent out of an untrusted workspace that configures it, but not out of the home folder", () =>
    Effect.gen(function* () {
      const { root, home } = yield* Sandbox
      const [cwd, link] = [join(root, "project", "sub"), join(root, "link")]
      for (const path of [cwd, join(root, "project", ".agent"), join(home, ".agent")])
        mkdirSync(path, { recursive: true })
      symlinkSync(cwd, link)
      const tries = [{ cwd }, { cwd: link }, { cwd, trustWorkspace: true }, { cwd: home }]
      expect(yield* Effect.forEach(tries, outcome)).toEqual([
        "workspace_untrusted",
        "workspace_untrusted",
        "made",
        "made",
      ])
    }),
  )
})
