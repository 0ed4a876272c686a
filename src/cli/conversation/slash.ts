/** What a line typed in `chat` does: it is a message, one of Eyrie's slash commands, or one of the agent's. */
import { Array, Effect, type FileSystem } from "effect"
import type { Attachment, Delivery } from "../../domain/input.ts"
import type { AgentOffer } from "../../domain/provider.ts"
import { Mode, type SessionPatch, Thinking } from "../../domain/session.ts"
import { commandIn } from "../../domain/slash-command.ts"
import { call, type Daemon } from "../daemon/daemon.ts"
import { misused, type Stop } from "../exit.ts"
import { readAttachment } from "../files.ts"
import { table } from "../terminal/layout.ts"
import { cyan, dim } from "../terminal/style.ts"
import type { View } from "./view.ts"

export interface Chat {
  readonly sessionId: string
  readonly view: View
  readonly leave: Effect.Effect<void>
  /** To go with the next message. */
  readonly attachments: Array<Attachment>
  agentCommands: AgentOffer["commands"]
}

type Done = Effect.Effect<unknown, Stop, Daemon | FileSystem.FileSystem>

interface SlashCommand {
  readonly name: string
  readonly argumentHint?: string
  readonly description: string
  readonly run: (chat: Chat, argument: string) => Done
}

const say = ({ sessionId, attachments }: Chat, text: string, delivery: Delivery): Done =>
  call(({ sessions }) => sessions.submit(sessionId, { text, delivery, attachments: attachments.splice(0) }))

const change = ({ sessionId }: Chat, patch: SessionPatch): Done =>
  call(({ sessions }) => sessions.update(sessionId, patch))

const setting = (name: "mode" | "thinking", values: ReadonlyArray<string>, description: string): SlashCommand => ({
  name,
  argumentHint: name === "mode" ? "MODE" : "LEVEL",
  description: `${description}: ${values.join(", ")}`,
  run: (chat, value) =>
    values.includes(value)
      ? change(chat, { [name]: value })
      : Effect.fail(misused(`/${name} takes one of: ${values.join(", ")}.`)),
})

const KEYS = [
  ["Enter", "Send. While the agent works, the message joins its turn."],
  ["Ctrl-J", "Start a new line"],
  ["Ctrl-C", "Clear the line, else interrupt the turn, else leave"],
  ["Ctrl-D", "Leave"],
]

export const describeCommands = (commands: AgentOffer["commands"], columns?: number): string =>
  table(
    commands.map(({ name, argumentHint = "", description }) => [
      `${cyan(`/${name}`)} ${argumentHint.slice(0, 12)}`,
      dim(description),
    ]),
    columns,
  )

const OWN: ReadonlyArray<SlashCommand> = [
  {
    name: "help",
    description: "Show the keys and commands",
    run: ({ view }) => view.note(`${table(KEYS)}\n\n${describeCommands(OWN)}\n\nType / to see the agent's own too.`),
  },
  {
    name: "attach",
    argumentHint: "FILE",
    description: "Send a file with the next message",
    run: ({ attachments }, file) => Effect.map(readAttachment(file), (attachment) => attachments.push(attachment)),
  },
  {
    name: "queue",
    argumentHint: "TEXT",
    description: "Send after this turn",
    run: (chat, text) => say(chat, text, "queue"),
  },
  {
    name: "redirect",
    argumentHint: "TEXT",
    description: "Interrupt this turn, and send",
    run: (chat, text) => say(chat, text, "redirect"),
  },
  setting("mode", Mode.literals, "What runs unasked"),
  setting("thinking", Thinking.literals, "How hard to think"),
  {
    name: "model",
    argumentHint: "MODEL",
    description: "Change the model, or go back to the default",
    run: (chat, model) => change(chat, { model: model || null }),
  },
  {
    name: "title",
    argumentHint: "TEXT",
    description: "Rename the session",
    run: (chat, title) => change(chat, { title }),
  },
  { name: "exit", description: "Leave; the session is kept", run: ({ leave }) => leave },
]

/** Those that what is typed so far could become. */
export const candidates = ({ agentCommands }: Pick<Chat, "agentCommands">, typed: string): AgentOffer["commands"] =>
  Array.dedupeWith(
    [...OWN, ...agentCommands].filter(({ name }) => typed !== "" && `/${name}`.startsWith(typed)),
    (one, other) => one.name === other.name,
  )

export const send = (chat: Chat, line: string): Done => {
  const typed = commandIn(line)
  if (typed === undefined) return say(chat, line, chat.view.activity().run ? "steer" : "queue")
  const own = OWN.find(({ name }) => name === typed.command)
  return own?.run(chat, typed.args ?? "") ?? call(({ sessions }) => sessions.submit(chat.sessionId, typed))
}
