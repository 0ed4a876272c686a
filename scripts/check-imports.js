// Checks that imports between the folders of src/ point down this list. The linter checks for cycles.
import { readdirSync, readFileSync } from "node:fs"
import { dirname, join, sep } from "node:path"

/** The library's entry and its wiring, which the executable builds on. */
const TOP_LEVEL = "."
const ORDER = [
  "main.ts",
  "cli",
  TOP_LEVEL,
  "acp",
  "http",
  "console",
  "testing",
  "client",
  "api",
  "cluster",
  "webhooks",
  "telemetry",
  "sessions",
  "tools",
  "sources",
  "approvals",
  "prompt",
  "policy",
  "connections",
  "workspace",
  "store",
  "providers",
  "runner",
  "domain",
]

const src = join(import.meta.dirname, "..", "src")
const folderOf = (file) => (file === "main.ts" ? file : dirname(file).split(sep)[0])

function* faultsOf(file) {
  const folder = folderOf(file)
  if (!ORDER.includes(folder)) yield "its folder has no place in scripts/check-imports.js"
  for (const [, target] of readFileSync(join(src, file), "utf8").matchAll(/\b(?:from |import |import\()"([^"]+)"/g)) {
    if (target.startsWith(".")) {
      const rank = ORDER.indexOf(folderOf(join(dirname(file), target)))
      if (rank >= 0 && rank < ORDER.indexOf(folder)) yield `${target} is above it`
    } else if (folder === "domain" && target.split("/")[0] !== "effect") {
      yield `it imports ${target}, but domain/ imports only effect`
    }
  }
}

for (const file of readdirSync(src, { recursive: true, encoding: "utf8" }).filter((name) => /\.tsx?$/.test(name))) {
  for (const fault of faultsOf(file)) {
    console.error(`src/${file}: ${fault}`)
    process.exitCode = 1
  }
}
