/** `eyrie acp` on the real agent: under acpx, an independent client, and under the protocol's own SDK. */
import { spawn } from "node:child_process"
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Readable, Writable } from "node:stream"
import { pathToFileURL } from "node:url"
import * as acp from "@agentclientprotocol/sdk"
import { expect, it, layer } from "@effect/vitest"
import { Effect } from "effect"
import { script } from "../../src/testing/index.ts"
import { ask, SharedDaemon } from "../e2e/cli/support.ts"
import { sandboxProcesses } from "../support/processes.ts"
import { projectRoot, Sandbox } from "../support/sandbox.ts"
import { eyrieBin, run } from "../support/spawn.ts"
import { systemTool } from "../support/system-tools.ts"
import { eventually } from "../support/wait.ts"

const acpx = (...args: ReadonlyArray<string>) =>
  run(systemTool("node24"), [
    join(projectRoot, "node_modules", ".bin", "acpx"),
    "--agent",
    `${eyrieBin} acp --title t`,
    "--format",
    "quiet",
    "--ttl",
    "1",
    ...args,
  ])

it.live("with no daemon, acpx denies a call, allows one, and comes back to a session", () =>
  Effect.gen(function* () {
    const { cwd, model } = yield* Sandbox
    const prompt = script([{ tool: "Bash", input: { command: "touch made" } }, { text: "Over." }])
    const denied = yield* acpx("--deny-all", "exec", prompt)
    expect([denied.code, existsSync(join(cwd, "made"))]).toEqual([5, false])

    yield* acpx("sessions", "new")
    expect(yield* acpx("--approve-all", "prompt", prompt)).toMatchObject({ code: 0, stdout: "Over.\n" })
    expect(existsSync(join(cwd, "made"))).toBe(true)
    yield* eventually(Effect.map(sandboxProcesses, (left) => expect(left).toEqual([])))

    expect(yield* acpx("prompt", "again")).toMatchObject({ code: 0, stdout: "ok: again\n" })
    expect(JSON.stringify(model.requests.at(-1)?.body.messages)).toContain("Over.")
    yield* eventually(Effect.map(sandboxProcesses, (left) => expect(left).toEqual([])))
  }).pipe(Effect.provide(Sandbox.layer())),
)

type Choose = (request: acp.RequestPermissionRequest, signal: AbortSignal) => Promise<string>

/** An editor that keeps its updates, and picks buttons by their names. */
const openEditor = Effect.fnUntraced(function* (choose: Choose = () => Promise.resolve("Allow")) {
  const { cwd, env } = yield* Sandbox
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => spawn(eyrieBin, ["acp", "--title", "t"], { env, stdio: ["pipe", "pipe", "inherit"] })),
    ({ stdin }) => Effect.sync(() => stdin.end()),
  )
  const updates: Array<acp.SessionUpdate> = []
  const { agent } = acp
    .client({ name: "test" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", async ({ params, signal }) => {
      const name = await choose(params, signal)
      const optionId = params.options.find((option) => option.name === name)?.optionId ?? ""
      return { outcome: { outcome: "selected", optionId } }
    })
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream))
  yield* Effect.promise(() => agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION }))
  const text = (kind: string) =>
    updates.map((update) => (update.sessionUpdate === kind && "messageId" in update ? textOf(update) : "")).join("")
  const say = (sessionId: string, words: string, ...more: Array<acp.ContentBlock>) =>
    agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: words }, ...more] })
  const start = (mcpServers: Array<acp.McpServer> = []) => agent.request("session/new", { cwd, mcpServers })
  return { agent, updates, text, say, start }
})

const textOf = (update: object) => (update as { content: { text: string } }).content.text
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

layer(SharedDaemon.layer(), { excludeTestServices: true })((it) => {
  it.effect("a turn streams thoughts, a diff, a question and a plan, and a second editor loads it", () =>
    Effect.gen(function* () {
      const { cwd, model } = yield* Sandbox
      const path = join(cwd, "a.txt")
      writeFileSync(path, "old\n")
      const editor = yield* openEditor(({ toolCall }) =>
        Promise.resolve(toolCall.title === "Which?" ? "Blue" : "Allow"),
      )
      const later = yield* openEditor()
      const options = ["Red", "Blue"].map((label) => ({ label, description: "" }))
      const prompt = script([
        { thinking: "Hm.", tool: "Read", input: { file_path: path } },
        { tool: "Edit", input: { file_path: path, old_string: "old", new_string: "new" } },
        {
          tool: "AskUserQuestion",
          input: { questions: [{ question: "Which?", header: "C", multiSelect: false, options }] },
        },
        { tool: "TaskCreate", input: { subject: "Paint", description: "" } },
        { text: "All done.", chunks: 3 },
      ])
      yield* Effect.promise(async () => {
        const { sessionId } = await editor.start()
        const selection = { uri: `${pathToFileURL(path).href}#L1`, text: "unsaved [skill:none]" }
        const ended = await editor.say(
          sessionId,
          prompt,
          { type: "image", mimeType: "image/png", data: PIXEL },
          { type: "resource", resource: selection },
        )
        expect(ended).toEqual({ stopReason: "end_turn" })
        const sent = JSON.stringify(model.requests.at(-1)?.body.messages)
        expect(
          [PIXEL, "unsaved [skill:none]", `${path}#L1`, '=\\"Blue'].filter((part) => !sent.includes(part)),
        ).toEqual([])
        expect(readFileSync(path, "utf8")).toBe("new\n")

        const listed = await later.agent.request("session/list", { cwd })
        expect(listed.sessions).toMatchObject([{ sessionId, cwd, title: "t" }])
        await later.agent.request("session/load", { sessionId, cwd, mcpServers: [] })
      })
      for (const { text, updates } of [editor, later]) {
        expect([text("agent_thought_chunk"), text("agent_message_chunk")]).toEqual(["Hm.", "All done."])
        expect(updates.filter(({ sessionUpdate }) => /^(tool_call|plan)$/.test(sessionUpdate))).toMatchObject([
          { kind: "read", title: "Read a.txt", locations: [{ path }] },
          { kind: "edit", content: [{ type: "diff", path, oldText: "old", newText: "new" }] },
          { kind: "other" },
          { title: "TaskCreate Paint" },
          { entries: [{ content: "Paint", status: "pending" }] },
        ])
      }
      expect(editor.text("user_message_chunk")).toBe("")
      expect(later.text("user_message_chunk")).toContain(prompt)
    }),
  )

  it.effect("an answer from elsewhere takes the editor's question back, and cancel ends the turn", () =>
    Effect.gen(function* () {
      const signals: Array<AbortSignal> = []
      const editor = yield* openEditor((_, signal) => new Promise(() => signals.push(signal)))
      const { sessionId } = yield* Effect.promise(() => editor.start())
      const steps = [
        { tool: "Bash", input: { command: "touch b" } },
        { text: "Waiting", hang: true },
      ]
      const turn = editor.say(sessionId, script(steps))
      yield* eventually(() => expect(signals).toHaveLength(1))
      yield* ask(async ({ approvals }) => {
        const [approval] = await approvals.list(sessionId)
        await approvals.answer(approval?.approvalId ?? "", { decision: "allow" })
      })
      yield* eventually(() =>
        expect([signals[0]?.aborted, editor.text("agent_message_chunk")]).toEqual([true, "Waiting"]),
      )
      yield* Effect.promise(() => editor.agent.notify("session/cancel", { sessionId }))
      expect(yield* Effect.promise(() => turn)).toEqual({ stopReason: "cancelled" })
    }),
  )

  it.effect("menus, slash commands and MCP servers reach the session, and a failure names its cause", () =>
    Effect.gen(function* () {
      const { cwd, model } = yield* Sandbox
      const { client } = yield* SharedDaemon
      const { agent, start, say, updates } = yield* openEditor()
      yield* Effect.promise(async () => {
        await client.sources.add({ name: "notes", kind: "folder", path: cwd })
        const { sessionId } = await start(["notes", "other"].map((name) => ({ name, command: "x", args: [], env: [] })))
        await agent.request("session/set_mode", { sessionId, modeId: "safe" })
        await agent.request("session/set_config_option", { sessionId, configId: "model", value: "haiku" })
        const loosening = agent.request("session/set_config_option", {
          sessionId,
          configId: "trustWorkspace",
          type: "boolean",
          value: true,
        })
        await expect(loosening).rejects.toMatchObject({ code: -32602 })
        expect(await client.sessions.get(sessionId)).toMatchObject({ mode: "safe", sources: ["notes"] })

        await say(sessionId, "/etc/hosts is text")
        expect(model.requests.at(-1)?.body.model).toContain("haiku")
        await say(sessionId, "/compact")
        expect((await client.sessions.history(sessionId)).items.map(({ type }) => type)).toContain("context.compacted")
        await expect(say(sessionId, script([{ status: 403, message: "Not yours" }]))).rejects.toThrow("403")
      })
      expect(updates).toContainEqual({ sessionUpdate: "current_mode_update", currentModeId: "safe" })
      expect(JSON.stringify(updates)).toMatch(/"name":"compact".*server \\"other\\" is off/)
    }),
  )
})
