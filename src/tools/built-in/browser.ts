/** A browser for each session: Playwright's MCP server on the pool, behind the few tools that the policy can judge. */
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import { Effect, FileSystem, Schema } from "effect"
import type { SourceDefinition } from "../../domain/source.ts"
import type { ToolResult } from "../../domain/tool.ts"
import { Policy } from "../../policy/policy.ts"
import { findExecutable, type Program } from "../../providers/executable.ts"
import { Blobs } from "../../store/blobs.ts"
import { Caller } from "../caller.ts"
import { callSource } from "../proxy.ts"
import { defineTool, harmless } from "../tool.ts"

const CHROMIUM: Program = {
  name: "chromium",
  variable: "EYRIE_CHROMIUM_BIN",
  installed: () => [
    "/usr/bin/chromium",
    "/usr/bin/chromium-browser",
    "/usr/bin/google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  ],
  hint: "Install Chromium or Chrome, or set EYRIE_CHROMIUM_BIN.",
}

const findServer = Effect.try({
  try: () => join(dirname(createRequire(import.meta.url).resolve("@playwright/mcp/package.json")), "cli.js"),
  catch: () => "The browser needs @playwright/mcp. Install Eyrie with its optional dependencies.",
})

const definition = Effect.gen(function* () {
  // The server writes logs and downloads where it runs, and this folder is erased with the session.
  const cwd = join((yield* Blobs).folder((yield* Caller).session.id), "browser")
  yield* (yield* FileSystem.FileSystem).makeDirectory(cwd, { recursive: true, mode: 0o700 })
  const args = [
    yield* findServer,
    `--executable-path=${yield* findExecutable(CHROMIUM)}`,
    // Chromium refuses to start its sandbox as root.
    process.getuid?.() === 0 ? "--no-sandbox" : "--sandbox",
    "--headless",
    "--isolated",
    "--no-webmcp",
    "--snapshot-mode=none",
    "--codegen=none",
    "--file-paths=absolute",
  ]
  const source: SourceDefinition = { name: "browser", kind: "mcp-stdio", command: process.execPath, args, cwd }
  return { ...source, perSession: true }
})

const drive = (tool: string, input: object = {}) => Effect.flatMap(definition, (it) => callSource(it, tool, input))

const textOf = ({ content }: ToolResult) => content.map((part) => (part.type === "text" ? part.text : "")).join("\n")

/** A redirect, a link or a script may have led to a domain that the policy blocks. Its page is then left unread. */
const readPage = Effect.gen(function* () {
  const page = yield* drive("browser_snapshot")
  const url = /^- Page URL: (https?:\S+)/m.exec(textOf(page))?.[1]
  if (url === undefined) return page
  const { decision, reason } = yield* (yield* Policy).judge(
    { ...(yield* Caller).session, shrinksImages: true },
    { name: "mcp__eyrie__browser_open", input: { url }, action: { kind: "network", url } },
  )
  if (decision !== "block") return page
  yield* drive("browser_navigate", { url: "about:blank" })
  return yield* Effect.fail(`The page led to ${new URL(url).host}, and was closed. ${reason}`)
})

/** Gives the page as the action left it, which saves the model a call. */
const act = (tool: string) => (input: object) =>
  Effect.flatMap(drive(tool, input), (result) => (result.isError ? Effect.succeed(result) : readPage))

const WebAddress = Schema.String.check(
  Schema.makeFilter((url) => (/^https?:\/\//i.test(url) && URL.canParse(url)) || "Expected an http or https URL"),
)
const target = Schema.String.annotate({ description: "The element's ref in the page's outline, such as e2" })

export const browserTools = [
  defineTool({
    name: "browser_open",
    description: "Open a URL in this session's browser, and get an outline of the page.",
    input: Schema.Struct({ url: WebAddress }),
    action: ({ url }) => ({ kind: "network", url }),
    run: act("browser_navigate"),
  }),
  defineTool({
    name: "browser_read",
    description: "Get an outline of the open page as it is now.",
    input: Schema.Struct({}),
    action: harmless,
    run: () => readPage,
  }),
  defineTool({
    name: "browser_click",
    description: "Click an element of the open page.",
    input: Schema.Struct({ target }),
    run: act("browser_click"),
  }),
  defineTool({
    name: "browser_type",
    description: "Fill a field of the open page. With `submit`, then press Enter.",
    input: Schema.Struct({ target, text: Schema.String, submit: Schema.optionalKey(Schema.Boolean) }),
    run: act("browser_type"),
  }),
  defineTool({
    name: "browser_handle_dialog",
    description: "Accept or dismiss an alert, a confirmation or a prompt.",
    input: Schema.Struct({ accept: Schema.Boolean, promptText: Schema.optionalKey(Schema.String) }),
    run: act("browser_handle_dialog"),
  }),
  defineTool({
    name: "browser_screenshot",
    description: "Get a picture of the part of the open page that is in view.",
    input: Schema.Struct({}),
    action: harmless,
    run: () => Effect.andThen(readPage, drive("browser_take_screenshot", { scale: "css" })),
  }),
]
