import { Eyrie } from "../../../src/eyrie.ts"
import { pinnedClaude } from "../../support/sandbox.ts"
import { conforms } from "./conforms.ts"

conforms({
  eyrie: ({ dataDir, env }) => Eyrie.layer({ dataDir, env: { ...env, EYRIE_CLAUDE_BIN: pinnedClaude } }),
  session: { provider: "claude" },
  shell: (command) => ({ tool: "Bash", input: { command } }),
  write: (file_path, content) => ({ tool: "Write", input: { file_path, content } }),
  viewImage: (file_path) => ({ tool: "Read", input: { file_path } }),
  background: (command) => ({ tool: "Bash", input: { command, run_in_background: true } }),
})
