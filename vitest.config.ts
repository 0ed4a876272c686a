import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"

export default defineConfig({
  resolve: { alias: { "node:sqlite": fileURLToPath(new URL("src/store/node-sqlite.ts", import.meta.url)) } },
  test: { include: ["test/**/*.test.ts"], testTimeout: 60_000, server: { deps: { inline: [/sql-sqlite-node/] } } },
})
