/** Stands in for `node:sqlite`, which Node 20 lacks. The build and the tests alias that name to this module. */
import { createRequire } from "node:module"

const sqlite: typeof import("node:sqlite") =
  process.getBuiltinModule("node:sqlite") ?? createRequire(import.meta.url)("@photostructure/sqlite")

export const { DatabaseSync, backup } = sqlite
