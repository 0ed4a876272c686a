// Makes a checkout ready to run: installs what is missing and bundles what is stale. It prints only to stderr.
import { spawnSync } from "node:child_process"
import { existsSync, lstatSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"

const root = join(import.meta.dirname, "..")
const SOURCES = ["src", "migrations"]
const CONFIGS = ["package.json", "rolldown.config.ts"]

const run = (command, ...args) => {
  const { status, error, output } = spawnSync(command, args, { cwd: root, encoding: "utf8" })
  if (status === 0) return
  console.error(`\`${[command, ...args].join(" ")}\` failed:\n${error?.message ?? output.join("")}`)
  process.exit(status ?? 1)
}

const read = (...path) => (existsSync(join(root, ...path)) ? readFileSync(join(root, ...path), "utf8") : "{}")

const isInstalled = () => {
  // A linked node_modules is another checkout's, and `npm ci` would empty it.
  if (lstatSync(join(root, "node_modules"), { throwIfNoEntry: false })?.isSymbolicLink()) return true
  const { dependencies, devDependencies } = JSON.parse(read("package.json"))
  return Object.entries({ ...dependencies, ...devDependencies }).every(
    ([name, version]) => JSON.parse(read("node_modules", name, "package.json")).version === version,
  )
}

/** Changes whenever a source file is edited, added or removed. */
const fingerprint = () =>
  SOURCES.flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, file)))
    .concat(CONFIGS)
    .map((file) => `${file} ${statSync(join(root, file)).mtimeMs}\n`)
    .join("")

if (!isInstalled()) {
  console.error("Installing dependencies...")
  // The flags override those of an outer npm, which runs this script when it installs Eyrie from git.
  run(
    "npm",
    "ci",
    "--global=false",
    "--prefix=.",
    "--include=dev",
    "--no-audit",
    "--prefer-offline",
    "--loglevel=error",
  )
}

const sources = fingerprint()
if (read("dist", "sources.txt") !== sources) {
  run(join(root, "node_modules", ".bin", "rolldown"), "--config")
  writeFileSync(join(root, "dist", "sources.txt"), sources)
}
