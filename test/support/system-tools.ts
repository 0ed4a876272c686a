import { execFileSync } from "node:child_process"

/** The path of a program that scripts/with-system-tools.sh provides. A sandbox's PATH may not reach it. */
export const systemTool = (name: string) =>
  execFileSync("sh", ["-c", 'command -v "$0"', name], { encoding: "utf8" }).trim()
