#!/usr/bin/env node
import module from "node:module"
import { join } from "node:path"

// Compiled code is kept beside the bundle, where it lasts as long as the bundle does. Node 20 has no such cache.
if (module.enableCompileCache) {
  const { directory } = module.enableCompileCache(join(import.meta.dirname, "..", "dist", "cli", "cache"))
  if (directory === undefined) module.enableCompileCache()
  // Node would write it only at a clean exit.
  setTimeout(module.flushCompileCache ?? (() => {}), 500).unref()
}
await import("../dist/cli/main.js")
