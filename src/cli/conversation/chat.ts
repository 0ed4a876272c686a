/** `eyrie chat`: a session's past and present above, and a line to type on below. */
import { Deferred, Effect, Stream } from "effect"
import { dotted } from "../../domain/wording.ts"
import { daemon } from "../command.ts"
import type { ChatFlags } from "../commands/converse.ts"
import { call, Daemon, stream } from "../daemon/daemon.ts"
import { misused } from "../exit.ts"
import type { Outcome } from "../outcome.ts"
import { makeEditor } from "../terminal/editor.ts"
import { shortId } from "../terminal/format.ts"
import { type Cancelled, openKeyboard } from "../terminal/keyboard.ts"
import { stderr, stdout } from "../terminal/output.ts"
import { bold, dim, red, yellow } from "../terminal/style.ts"
import type { Activity } from "./activity.ts"
import { ask, describeApproval } from "./ask.ts"
import { nextApproval, settle } from "./attend.ts"
import { readMessage } from "./message-line.ts"
import { discard, openSession } from "./open-session.ts"
import { type Chat, send } from "./slash.ts"
import { openView } from "./view.ts"

const isBusy = ({ run, inputs, approvals }: Activity) => run !== undefined || inputs.length + approvals.length > 0

const converse = Effect.fnUntraced(function* (flags: ChatFlags) {
  const opened = yield* openSession(flags, true)
  const { session } = opened
  const view = yield* openView({ session, json: false, omit: ["approval"], stdout: "everything" })
  const keyboard = yield* openKeyboard(yield* view.screen)
  const editor = makeEditor()
  const left = yield* Deferred.make<void>()
  const leave = Effect.andThen(Deferred.succeed(left, undefined), Effect.never)
  const chat: Chat = { sessionId: session.id, view, leave, attachments: [], agentCommands: [] }

  const catchUp = Effect.flatMap(
    call(({ sessions }) => sessions.get(session.id)),
    ({ lastSeq }) => view.until(({ seq }) => seq >= lastSeq || undefined),
  )
  const interrupt = Effect.andThen(
    call(({ sessions }) => sessions.interrupt(session.id)),
    catchUp,
  )

  const cancel = ({ by }: Cancelled) => {
    if (by === "end") return leave
    if (isBusy(view.activity())) return interrupt
    return by === "ctrl-c" ? leave : Effect.void
  }

  // A question waits for an empty line, so that keys meant for a message never answer it.
  const question = Effect.repeat(Effect.andThen(editor.whenEmpty, nextApproval(view)), {
    until: () => editor.text() === "",
  })

  const answerOrSend = Effect.gen(function* () {
    const next = yield* Effect.raceFirst(question, readMessage(chat, keyboard, editor))
    if (typeof next !== "string") {
      yield* view.note(describeApproval(next))
      yield* settle(view, next, ask(keyboard, next))
    } else if (next.trim() !== "") yield* send(chat, next)
  }).pipe(
    Effect.catchTag("Cancelled", cancel),
    Effect.catch(({ message }) => view.note(red(message))),
  )

  yield* view.note(`${bold("Eyrie")} ${dim(dotted(shortId(session.id), session.cwd, "/help"))}`)
  for (const { message } of session.warnings) yield* view.note(yellow(message))
  yield* call(({ sessions }) => sessions.offer(session.id)).pipe(
    Effect.map(({ commands }) => (chat.agentCommands = commands)),
    Effect.ignore,
    Effect.forkScoped,
  )

  const talk = Effect.gen(function* () {
    // The questions of the past have their answers further on, so nothing is asked until the past is told.
    yield* catchUp
    yield* Effect.raceFirst(Effect.forever(answerOrSend), Deferred.await(left))
    yield* catchUp
    if (!view.activity().hasBeenAsked && opened.isNew) return yield* discard(opened)
    if (flags.demo) return
    if (isBusy(view.activity())) {
      const { isEmbedded } = yield* Daemon
      if (isEmbedded) yield* interrupt
      yield* view.note(dim(isEmbedded ? "With no daemon, a turn cannot go on without you." : "The agent goes on."))
    }
    yield* view.note(dim(`Come back with: eyrie chat ${shortId(session.id)}`))
  })
  const events = stream(({ sessions }, signal) => sessions.events(session.id, { signal, ...view.outageNotes }))
  yield* Effect.raceFirst(talk, Stream.runForEach(events, view.show))
}, Effect.scoped)

export const chat = (flags: ChatFlags): Outcome =>
  process.stdin.isTTY && stdout.canDraw && stderr.canDraw
    ? Effect.provide(converse(flags), daemon(flags))
    : Effect.fail(misused("chat needs a terminal. In a script or a pipe, use: eyrie run"))
