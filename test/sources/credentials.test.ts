import { expect, it } from "@effect/vitest"
import { censorFor, masked } from "../../src/sources/credentials.ts"

const server = (fields: object) => ({ name: "a", kind: "mcp-stdio", command: "server", ...fields }) as const
const RANDOM = "0f8fad5b-d9cb-469f-a165-70867728950e"

it.each([
  ["GITHUB_PAT", "plain words", "***"],
  ["DB_PASSWORD", "/has/slashes", "***"],
  ["ANYTHING", RANDOM, "***"],
  ["DATABASE", "postgres://ann:swordfish@db/shop", "postgres://ann:***@db/shop"],
  ["HOOK", `https://hooks.example/${RANDOM}?sig=1&api_key=abcdef`, "https://hooks.example/***?sig=1&api_key=***"],
  ["NODE_ENV", "production", "production"],
  ["GIT_AUTHOR", "Ann Smith", "Ann Smith"],
  ["AUTH_MODE", "public", "public"],
  ["KEY_FILE", "/etc/keys/a.pem", "/etc/keys/a.pem"],
  ["TEAM_ID", RANDOM, RANDOM],
  ["API_KEY", "none", "none"],
])("in a result, the value of %s=%s reads %s", (name, value, shown) => {
  expect(censorFor(server({ env: { [name]: value } })).text(value)).toBe(shown)
})

it("hides a secret as JSON and URLs spell it", () => {
  const secret = 'a "b"/c&d'
  const { text } = censorFor(server({ env: { TOKEN: secret } }))
  expect([text(JSON.stringify(secret)), text(encodeURIComponent(secret))]).toEqual(['"***"', "***"])
})

it("leaves the names in a tool alone", () => {
  const tool = (word: string) => ({
    name: "postgres_query",
    description: `Asks ${word}`,
    inputSchema: { required: ["postgres"], properties: { postgres: { default: word } } },
  })
  expect(censorFor(server({ env: { PASSWORD: "postgres" } })).prose(tool("postgres"))).toEqual(tool("***"))
})

it("shows arguments without their secrets, however short", () => {
  const args = ["mcp-server-s3-filesystem-v2", "--token=xyz", "--password", "1234", "--port", "1234", "redis://:pw@db"]
  expect(masked(server({ args }))).toEqual(
    server({
      args: ["mcp-server-s3-filesystem-v2", "--token=***", "--password", "***", "--port", "1234", "redis://:***@db"],
    }),
  )
})
