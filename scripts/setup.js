// Makes a checkout ready to run: installs what is missing and bundles what is stale. It prints only to stderr.
import { spawnSync } from "node:child_process"
import { existsSync, lstatSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"

const root = join(import.meta.dirname, "..")

const run = (command, args, env = process.env) => {
  const { status, error, output } = spawnSync(command, args, { cwd: root, env, encoding: "utf8" })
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

const filesIn = (...folders) =>
  folders.flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, file)))

/** Runs the tool if a source was edited, added or removed since it last ran. */
const build = (sources, tool, ...args) => {
  const stamp = join("dist", `${tool}.stamp`)
  const fingerprint = ["package.json", ...sources]
    .map((file) => `${file} ${statSync(join(root, file)).mtimeMs}\n`)
    .join("")
  if (read(stamp) === fingerprint) return
  // Vitest sets NODE_ENV, which would put React's development build in the console.
  run(join(root, "node_modules", ".bin", tool), args, { ...process.env, NODE_ENV: "production" })
  writeFileSync(join(root, stamp), fingerprint)
}

if (!isInstalled()) {
  console.error("Installing dependencies...")
  // These override the flags of an outer npm, which runs this script when it installs Eyrie from git.
  const here = ["--global=false", "--prefix=.", "--include=dev"]
  run("npm", ["ci", ...here, "--no-audit", "--prefer-offline", "--loglevel=error"])
}

const ofDaemon = filesIn("src", "migrations").filter((file) => !file.startsWith(join("src", "console")))
build([...ofDaemon, "rolldown.config.ts"], "rolldown", "--config")
build(filesIn("src/console", "src/client", "src/domain"), "vite", "build", "src/console")
