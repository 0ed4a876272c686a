import { realpathSync } from "node:fs"
import { dirname, join } from "node:path"
import { projectRoot } from "../support/sandbox.ts"
import { systemTool } from "../support/system-tools.ts"

/** The pinned Pi, and a PATH on which `node` is new enough for it. */
export const piEnvironment = () => ({
  EYRIE_PI_BIN: join(projectRoot, "node_modules", ".bin", "pi"),
  PATH: `${dirname(realpathSync(systemTool("node24")))}:/usr/bin:/bin`,
})
