/** Eyrie as an agent of the Agent Client Protocol: a bridge from an editor's requests to the HTTP client. */
import type { Readable, Writable } from "node:stream"
import { agent, type AgentContext, type McpServer, PROTOCOL_VERSION } from "@agentclientprotocol/sdk"
import { Effect, Exit, FiberSet, Scope } from "effect"
import manifest from "../../package.json" with { type: "json" }
import type { Client } from "../client/index.ts"
import type { CreateSession, Session } from "../domain/session.ts"
import { controlsOf, patchOf } from "./controls.ts"
import { type Link, openLink } from "./link.ts"
import { inputOf } from "./prompt.ts"
import { attempt, invalid } from "./requests.ts"
import { wireOf } from "./wire.ts"

interface AcpOptions {
  readonly eyrie: Client
  /** For the sessions that the editor makes. */
  readonly settings: Omit<CreateSession, "cwd">
  readonly input: Readable
  readonly output: Writable
}

const INTRODUCTION = {
  protocolVersion: PROTOCOL_VERSION,
  agentInfo: { name: manifest.name, title: "Eyrie", version: manifest.version },
  agentCapabilities: {
    loadSession: true,
    promptCapabilities: { image: true, embeddedContext: true },
    mcpCapabilities: { http: true, sse: true },
    sessionCapabilities: { list: {}, close: {}, additionalDirectories: {} },
  },
}

/** Serves one editor, until it closes its end. */
export const serveAcp: (options: AcpOptions) => Effect.Effect<void> = Effect.fnUntraced(function* (options) {
  const { eyrie, settings, input, output } = options
  const { sessions } = eyrie
  const scope = yield* Effect.scope
  const run = yield* FiberSet.makeRuntimePromise()
  const links = new Map<string, Link & { readonly close: Effect.Effect<void> }>()

  const linkOf = (id: string) =>
    Effect.suspend(() => {
      const link = links.get(id)
      return link
        ? Effect.succeed(link)
        : Effect.fail(invalid({ message: `Session "${id}" is not open. Load it first.` }))
    })

  // A source is shared by all sessions and keeps secrets, so an editor may switch one on, but not define one.
  const withServers = Effect.fnUntraced(function* (session: Session, servers: ReadonlyArray<McpServer>) {
    const wanted = servers.map(({ name }) => name).filter((name) => !session.sources.includes(name))
    const known = wanted.length === 0 ? [] : (yield* attempt(() => eyrie.sources.list())).map(({ name }) => name)
    const found = wanted.filter((name) => known.includes(name))
    const sources = [...session.sources, ...found]
    return {
      session: found.length === 0 ? session : yield* attempt(() => sessions.update(session.id, { sources })),
      remarks: wanted
        .filter((name) => !known.includes(name))
        .map((name) => `The MCP server "${name}" is off: Eyrie has no source of that name. See \`eyrie sources add\`.`),
    }
  })

  const open = Effect.fnUntraced(function* (editor: AgentContext, found: Session, servers: ReadonlyArray<McpServer>) {
    const { session, remarks } = yield* withServers(found, servers)
    yield* links.get(session.id)?.close ?? Effect.void
    const own = yield* Scope.fork(scope)
    const close = Effect.andThen(
      Effect.sync(() => links.delete(session.id)),
      Scope.close(own, Exit.void),
    )
    const link = yield* openLink({ eyrie, editor, session, remarks }).pipe(
      Scope.provide(own),
      Effect.onError(() => close),
    )
    links.set(session.id, { ...link, close })
    return { sessionId: session.id, ...controlsOf(session, link.offer) }
  })

  const configure = Effect.fnUntraced(function* (id: string, name: string, value: string | boolean) {
    const { offer } = yield* linkOf(id)
    const patch = yield* Effect.mapError(patchOf(name, value), invalid)
    return { configOptions: controlsOf(yield* attempt(() => sessions.update(id, patch)), offer).configOptions }
  })

  const list = async (folder: string | null | undefined, cursor: string | null | undefined) => {
    const { items, nextCursor } = await sessions.list({ ...(folder && { folder }), ...(cursor && { cursor }) })
    const own = items.filter(({ cwd, parentId }) => !parentId && (!folder || cwd === folder))
    return {
      sessions: own.map(({ id, cwd, title = null, updatedAt }) => ({ sessionId: id, cwd, title, updatedAt })),
      nextCursor,
    }
  }

  const connection = agent({ name: manifest.name })
    .onRequest("initialize", () => INTRODUCTION)
    .onRequest("session/new", ({ client, params: { cwd, mcpServers, additionalDirectories = [] } }) => {
      const folders = [...(settings.additionalDirectories ?? []), ...additionalDirectories]
      const created = attempt(() => sessions.create({ ...settings, cwd, additionalDirectories: folders }))
      return run(Effect.flatMap(created, (session) => open(client, session, mcpServers)))
    })
    .onRequest("session/load", ({ client, params: { sessionId, mcpServers } }) => {
      // Somebody is here now, though a script may have made the session.
      const attended = attempt(async () => {
        const session = await sessions.get(sessionId)
        return session.unattended && !settings.unattended ? sessions.update(sessionId, { unattended: false }) : session
      })
      return run(Effect.flatMap(attended, (session) => open(client, session, mcpServers)))
    })
    .onRequest("session/list", ({ params }) => run(attempt(() => list(params.cwd, params.cursor))))
    .onRequest("session/prompt", async ({ params: { sessionId, prompt } }) => ({
      stopReason: await run(Effect.flatMap(linkOf(sessionId), (link) => link.prompt(inputOf(prompt, link.offer)))),
    }))
    .onRequest("session/set_mode", ({ params }) =>
      run(Effect.as(configure(params.sessionId, "mode", params.modeId), {})),
    )
    .onRequest("session/set_config_option", ({ params }) =>
      run(configure(params.sessionId, params.configId, params.value)),
    )
    .onRequest("session/close", ({ params }) =>
      run(
        Effect.flatMap(linkOf(params.sessionId), ({ cancel, close }) => Effect.as(Effect.andThen(cancel, close), {})),
      ),
    )
    .onNotification("session/cancel", ({ params }) =>
      run(Effect.ignore(Effect.flatMap(linkOf(params.sessionId), ({ cancel }) => cancel))),
    )
    .connect(wireOf(input, output))

  yield* Effect.addFinalizer(() => Effect.sync(() => connection.close()))
  yield* Effect.promise(() => connection.closed)
}, Effect.scoped)
