/** Where a person writes to the agent. The draft is kept until the daemon has accepted it. */
import { ArrowUp, Paperclip, Square, X } from "lucide-react"
import { type FC, type KeyboardEvent, type ReactNode, type SetStateAction, useRef, useState } from "react"
import type { Attachment, Delivery, InputRequest } from "../../domain/input.ts"
import { commandIn } from "../../domain/slash-command.ts"
import { newKey } from "../data/client.ts"
import { useAction } from "../data/queries.ts"
import { IconButton } from "../ui/controls.tsx"
import { useStored, useWindowEvent } from "../ui/hooks.ts"
import { Problem } from "../ui/states.tsx"
import { MessageBox } from "./message-box.tsx"

const attachmentOf = (file: File) =>
  new Promise<Attachment>((resolve, reject) => {
    const reader = new FileReader()
    reader.addEventListener("load", () =>
      resolve({ name: file.name, data: (reader.result as string).replace(/^[^,]*,?/, "") }),
    )
    reader.addEventListener("error", () => reject(new Error(`${file.name} cannot be read. Is it a folder?`)))
    reader.readAsDataURL(file)
  })

/** A file may be dropped anywhere on the page. The browser would leave the page to show it. */
const claimFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files") && event.preventDefault()

/** With no keyboard, focus would cover half the screen, and Enter is the only way to a new line. */
const isTouch = matchMedia("(pointer: coarse)").matches

interface Props {
  readonly sessionId?: string
  readonly onSend: (request: InputRequest, idempotencyKey: string) => Promise<unknown>
  /** Given while the agent works. */
  readonly onStop?: (() => Promise<unknown>) | undefined
  readonly children: ReactNode
}

export const Composer: FC<Props> = ({ sessionId, onSend, onStop, children }) => {
  const [text, setText] = useStored(sessionStorage, `draft:${sessionId ?? "new"}`)
  const [files, setFiles] = useState<ReadonlyArray<File>>([])
  // A draft keeps the key of its first try until it is changed, so that the daemon stores it once.
  const [triedKey, setTriedKey] = useStored(sessionStorage, `tried:${sessionId ?? "new"}`)
  const [isSending, setSending] = useState(false)
  const picker = useRef<HTMLInputElement>(null)
  const edit = (nextText: string, nextFiles: SetStateAction<ReadonlyArray<File>> = (same) => same) => {
    setText(nextText)
    setFiles(nextFiles)
    setTriedKey("")
  }
  const attach = ([...more]: Iterable<File>) => more.length > 0 && edit(text, (before) => [...before, ...more])
  const isEmpty = text.trim() === "" && files.length === 0

  useWindowEvent("dragover", claimFiles)
  useWindowEvent("drop", (event) => {
    claimFiles(event)
    attach(event.dataTransfer?.files ?? [])
  })

  const stop = useAction(async () => onStop?.())
  const send = useAction(async (delivery: Delivery) => {
    const key = triedKey || newKey()
    setTriedKey(key)
    const attachments = await Promise.all(files.map(attachmentOf))
    const content = attachments.length > 0 ? { text, attachments } : (commandIn(text) ?? { text })
    await onSend({ ...content, delivery }, key)
    edit("", [])
    setSending(false)
  })
  const submit = (delivery: Delivery) => {
    if (isEmpty || isSending) return
    setSending(true)
    send.mutate(delivery, { onError: () => setSending(false) })
  }

  const press = (event: KeyboardEvent<HTMLTextAreaElement>) => {
    const hasModifier = event.ctrlKey || event.metaKey
    if (event.key === "Enter" && !event.shiftKey && !isTouch) submit(hasModifier && onStop ? "steer" : "queue")
    else if (event.key === "." && hasModifier) stop.mutate()
    else if (event.key === "Escape") event.currentTarget.blur()
    else return
    event.preventDefault()
  }

  return (
    <div className="composer">
      <Problem error={send.error ?? stop.error} />
      {triedKey && !isSending && !send.error && <small role="status">Not confirmed. It is safe to send again.</small>}
      <div className="files">
        {files.map((file, index) => (
          <span key={index} className="file">
            <span className="clip">{file.name}</span>
            <IconButton icon={X} label={`Remove ${file.name}`} onClick={() => edit(text, files.toSpliced(index, 1))} />
          </span>
        ))}
      </div>
      <MessageBox
        sessionId={sessionId}
        text={text}
        onText={edit}
        readOnly={isSending}
        autoFocus={!isTouch && !document.activeElement?.matches(".session:focus-visible")}
        placeholder={sessionId ? "Message, @ mention or / command" : "Describe the task"}
        onKeyDown={press}
        onPaste={(event) => {
          if (!event.clipboardData.types.includes("text/plain")) attach(event.clipboardData.files)
        }}
      />
      <div className="toolbar">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            attach(target.files ?? [])
            target.value = ""
          }}
        />
        <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
        <div className="settings">{children}</div>
        {onStop && !isEmpty && (
          <button title="Join the current run (Ctrl+Enter)" onClick={() => submit("steer")}>
            Steer
          </button>
        )}
        {onStop && <IconButton className="round stop" icon={Square} label="Stop" onClick={() => stop.mutate()} />}
        {!(onStop && isEmpty) && (
          <IconButton
            className="round primary"
            icon={ArrowUp}
            label={onStop ? "Queue" : "Send"}
            disabled={isEmpty || isSending}
            onClick={() => submit("queue")}
          />
        )}
      </div>
    </div>
  )
}
