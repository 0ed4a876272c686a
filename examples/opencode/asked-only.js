// An OpenCode plugin: a shell line runs only if OpenCode asked about it. By itself, OpenCode does not ask about a line
// that names no program, such as `> file`.
export const AskedOnly = async () => {
  const asked = new Set()
  return {
    // A model may use an id again, and a call that was denied has left its own behind.
    "tool.execute.before": async ({ callID }) => void asked.delete(callID),
    event: async ({ event: { type, properties } }) => {
      if (type === "permission.asked") asked.add(properties.tool?.callID)
    },
    // OpenCode calls this after its questions, and just before it starts the shell.
    "shell.env": async ({ callID }) => {
      if (!asked.delete(callID)) throw new Error("This line was not run. Send it again with `true; ` in front.")
    },
  }
}
