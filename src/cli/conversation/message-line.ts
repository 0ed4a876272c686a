/** The line on which `chat` reads a message, with the session's settings and the commands that fit above it. */
import type { Effect } from "effect"
import { dotted, plural } from "../../domain/wording.ts"
import type { Editor } from "../terminal/editor.ts"
import { dollars, thousands } from "../terminal/format.ts"
import type { Cancelled, Keyboard } from "../terminal/keyboard.ts"
import { clip, width } from "../terminal/layout.ts"
import type { Frame } from "../terminal/screen.ts"
import { dim, yellow } from "../terminal/style.ts"
import { candidates, type Chat, describeCommands } from "./slash.ts"

const MOST_SUGGESTED = 8

/** The line between the conversation and the person's text, with the session's settings written on it. */
const rule = ({ view, attachments }: Chat, columns: number): string => {
  const { session, context, spent, approvals } = view.activity()
  const used =
    context && (context.window ? `${Math.ceil((100 * context.tokens) / context.window)}%` : thousands(context.tokens))
  const facts = dotted(
    approvals.length > 0 && yellow("send or clear this line to see the question"),
    attachments.length > 0 && `${plural(attachments.length, "file")} attached`,
    session.mode,
    session.model ?? session.provider,
    used && `context ${used}`,
    spent.costUsd > 0 && dollars(spent.costUsd),
    session.title,
  )
  const label = clip(`── ${facts} `, columns)
  return dim(label + "─".repeat(Math.max(0, columns - width(label))))
}

const rowsAbove = (chat: Chat, frame: Frame, typed: string) => {
  const suggested = candidates(chat, typed).slice(0, MOST_SUGGESTED)
  const rows = suggested.length > 0 ? describeCommands(suggested, frame.columns).split("\n") : []
  return ["", ...rows.map((row) => clip(row, frame.columns)), rule(chat, frame.columns)]
}

const completion = (chat: Chat, typed: string) => {
  const [first] = candidates(chat, typed)
  return first ? `/${first.name} `.slice(typed.length) : ""
}

export const readMessage = (chat: Chat, keyboard: Keyboard, editor: Editor): Effect.Effect<string, Cancelled> =>
  keyboard.readLine({
    editor,
    above: (frame, typed) => rowsAbove(chat, frame, typed),
    complete: (typed) => completion(chat, typed),
  })
