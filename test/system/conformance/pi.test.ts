import { Eyrie } from "../../../src/eyrie.ts"
import { piEnvironment } from "../pi-environment.ts"
import { conforms } from "./conforms.ts"

conforms({
  eyrie: ({ dataDir, env }) => Eyrie.layer({ dataDir, env: { ...env, ...piEnvironment() } }),
  session: { provider: "pi", model: "anthropic/claude-sonnet-4-5" },
  shell: (command) => ({ tool: "bash", input: { command } }),
  write: (path, content) => ({ tool: "write", input: { path, content } }),
  viewImage: (path) => ({ tool: "read", input: { path } }),
})
