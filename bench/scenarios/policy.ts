import { equal } from "node:assert/strict"
import { Array as Arr, Effect } from "effect"
import type { Judgement } from "../../src/domain/policy.ts"
import { defaultSettings, type Rules } from "../../src/domain/session.ts"
import { Policy } from "../../src/policy/policy.ts"
import { Providers } from "../../src/providers/registry.ts"
import { withClient } from "../../test/http/server.ts"
import { Sandbox } from "../../test/support/sandbox.ts"
import { makeText } from "../made-up.ts"
import type { Scenario } from "../measure.ts"

export const policy: Scenario = {
  name: "policy",
  usual: "one decision",
  prepare: Effect.fnUntraced(function* (scale) {
    const { cwd } = yield* Sandbox
    const { judge } = yield* Policy
    const { describeTool } = yield* (yield* Providers).get("claude")
    const { below, word, words } = yield* makeText
    const rulesOf = (count: number): Rules => ({
      allow: Arr.makeBy(count / 2, (index) => (index % 2 ? `Bash(npm run ${word()}:*)` : `Edit(docs/${word()}/**)`)),
      deny: Arr.makeBy(count / 2, (index) => (index % 2 ? `Bash(deploy ${word()}:*)` : `Read(vault/${word()}/**)`)),
    })
    const judging = (decision: Judgement["decision"], command: string, rules = rulesOf(20)) => {
      const subject = { ...defaultSettings, cwd, rules, shrinksImages: true }
      const check = (judgement: Judgement) => equal(judgement.decision, decision, judgement.reason)
      return {
        Layer: Effect.map(
          Effect.suspend(() => judge(subject, describeTool("Bash", { command }))),
          check,
        ),
        client: withClient((eyrie) => eyrie.policy.check({ cwd, rules, tool: "Bash", input: { command } }).then(check)),
      }
    }
    const commands = [
      () => `rg -n ${word()} src/${word()} | head -20`,
      () => `mkdir -p out/${word()}`,
      () => `cat ${word()}.md > out/${word()}.txt`,
      () => `node scripts/${word()}.js --${word()}`,
    ]
    const chain = Arr.makeBy(350 * scale, () => commands[below(commands.length)]?.()).join(" && ")
    return {
      "a usual command, under 20 rules": judging("allow", "ls -la src && rg -n TODO src | wc -l", rulesOf(20 * scale)),
      "a here-document of 10 KB": judging("ask", `cat > notes.md <<'END'\n${words(1500 * scale)}\nEND`),
      "a chain of commands of 10 KB": judging("ask", chain),
    }
  }),
}
