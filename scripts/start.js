// `npm start`: the checkout's `eyrie`, in the folder where the command was typed. With no command, it serves.
await import("./setup.js")

const [first = "--"] = process.argv.slice(2)
if (first.startsWith("--") && !["--help", "--version"].includes(first)) process.argv.splice(2, 0, "serve")
process.chdir(process.env.INIT_CWD ?? ".")
await import("../bin/eyrie.js")
