import { execFileSync } from "node:child_process"

export const setup = () => {
  execFileSync(process.execPath, ["scripts/setup.js"], { stdio: "inherit" })
}
