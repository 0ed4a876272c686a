/** Buttons, fields and dialogs. They are the browser's own, which know about focus and the keyboard. */
import { Check, Copy, type LucideIcon, X } from "lucide-react"
import { type ComponentProps, type FC, type ReactNode, useState } from "react"
import { useAction } from "../data/queries.ts"
import { Problem, Spinner } from "./states.tsx"

export const IconButton: FC<{ icon: LucideIcon; label: string } & ComponentProps<"button">> = ({
  icon: Icon,
  label,
  ...rest
}) => (
  <button type="button" className="icon" aria-label={label} title={label} {...rest}>
    <Icon />
  </button>
)

/** Browsers give the clipboard only to pages on HTTPS or on this machine. */
export const CopyButton: FC<{ text: string }> = ({ text }) => {
  const [isCopied, setCopied] = useState(false)
  const copy = () => void navigator.clipboard.writeText(text).then(() => setCopied(true))
  return (
    isSecureContext && (
      <IconButton icon={isCopied ? Check : Copy} label="Copy" onClick={copy} onBlur={() => setCopied(false)} />
    )
  )
}

export const Field: FC<{ label: string } & ComponentProps<"input">> = ({ label, ...rest }) => (
  <label className="field">
    <span>{label}</span>
    <input autoComplete="off" autoCapitalize="off" spellCheck={false} {...rest} />
  </label>
)

export const Tick: FC<{ label: ReactNode } & ComponentProps<"input">> = ({ label, ...rest }) => (
  <label className="tick">
    <input type="checkbox" {...rest} />
    <span>{label}</span>
  </label>
)

/** `options` gives each value its name. */
type ChoiceProps = { label: string; options: Readonly<Record<string, string>> } & ComponentProps<"select">

export const Choice: FC<ChoiceProps> = ({ label, options, ...rest }) => (
  <select aria-label={label} title={label} {...rest}>
    {Object.entries(options).map(([value, name]) => (
      <option key={value} value={value}>
        {name}
      </option>
    ))}
  </select>
)

export const ChoiceField: FC<ChoiceProps> = (props) => (
  <label className="field">
    <span>{props.label}</span>
    <Choice {...props} />
  </label>
)

/** Its children exist only while it is open. */
export const Fold: FC<{ summary: ReactNode; className?: string; isOpen?: boolean; children: ReactNode }> = (props) => {
  const [toggled, setToggled] = useState<boolean>()
  const isOpen = toggled ?? props.isOpen ?? false
  return (
    <div className={props.className}>
      <button type="button" className="summary" data-stop aria-expanded={isOpen} onClick={() => setToggled(!isOpen)}>
        {props.summary}
      </button>
      {isOpen && props.children}
    </div>
  )
}

export const Dialog: FC<{ title: string; onClose: () => void; children: ReactNode }> = (props) => (
  <dialog
    aria-label={props.title}
    onClose={props.onClose}
    ref={(dialog) => {
      if (!dialog || dialog.open) return
      dialog.showModal()
      dialog.querySelector<HTMLElement>("input, textarea")?.focus()
    }}
  >
    <div className="row">
      <h2 className="grow">{props.title}</h2>
      <IconButton icon={X} label="Close" onClick={({ currentTarget }) => currentTarget.closest("dialog")?.close()} />
    </div>
    {props.children}
  </dialog>
)

interface FormButtonProps {
  /** Names the button and its dialog. */
  readonly title: string
  /** In place of the title, on the button. */
  readonly icon?: LucideIcon
  readonly verb: string
  readonly isDangerous?: boolean
  readonly onSubmit: (form: FormData) => Promise<unknown>
  readonly children: ReactNode
}

/** A button that opens a form in a dialog, which closes when the daemon accepts it. */
export const FormButton: FC<FormButtonProps> = ({ title, icon, verb, isDangerous, onSubmit, children }) => {
  const [isOpen, setOpen] = useState(false)
  const action = useAction(async (form: HTMLFormElement) => {
    await onSubmit(new FormData(form))
    form.closest("dialog")?.close()
  })
  const open = () => {
    action.reset()
    setOpen(true)
  }
  return (
    <>
      {icon ? <IconButton icon={icon} label={title} onClick={open} /> : <button onClick={open}>{title}</button>}
      {isOpen && (
        <Dialog title={title} onClose={() => setOpen(false)}>
          <form
            className="stack"
            onSubmit={(event) => {
              event.preventDefault()
              if (!action.isPending) action.mutate(event.currentTarget)
            }}
          >
            {children}
            <Problem error={action.error} />
            <button className={isDangerous ? "danger end" : "primary end"}>
              {action.isPending && <Spinner />} {verb}
            </button>
          </form>
        </Dialog>
      )}
    </>
  )
}
