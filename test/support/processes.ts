/** Looks at processes through /proc. */
import { readdirSync, readFileSync } from "node:fs"
import { Sandbox } from "./sandbox.ts"

const read = (pid: number, file: string) => {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8")
  } catch {
    return ""
  }
}

/** A zombie is dead: in a container, there may be nobody to reap it. */
export const isAlive = (pid: number) => /^State:\s+[^ZX\s]/m.test(read(pid, "status"))

export const peakMemoryBytes = (pid: number) => Number(/^VmHWM:\s+(\d+)/m.exec(read(pid, "status"))?.[1]) * 1024

/** The live processes whose HOME is the sandbox's: its daemons, their agents, and all that those started. */
export const sandboxProcesses = Sandbox.useSync(({ home }) =>
  readdirSync("/proc")
    .map(Number)
    .filter((pid) => read(pid, "environ").split("\0").includes(`HOME=${home}`))
    .map((pid) => ({ pid, command: read(pid, "cmdline").replaceAll("\0", " ") })),
)
