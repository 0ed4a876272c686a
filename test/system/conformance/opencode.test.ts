import { Eyrie } from "../../../src/eyrie.ts"
import { opencode } from "../opencode-agent.ts"
import { conforms } from "./conforms.ts"

conforms({
  eyrie: ({ dataDir, env, modelUrl }) =>
    Eyrie.layer({ dataDir, env, config: { agents: { opencode: opencode(modelUrl) } } }),
  session: { provider: "opencode" },
  shell: (command) => ({ tool: "bash", input: { command } }),
  write: (filePath, content) => ({ tool: "write", input: { filePath, content } }),
  hostTool: (server, tool, input) => ({ tool: `${server}_${tool}`, input }),
})
