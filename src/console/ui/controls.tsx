/** Buttons and fields. They are the browser's own, which know about focus and the keyboard. */
import { Check, Copy, type LucideIcon } from "lucide-react"
import { type ComponentProps, type FC, type ReactNode, useState } from "react"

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

export const LinesField: FC<{ label: string } & ComponentProps<"textarea">> = ({ label, ...rest }) => (
  <label className="field">
    <span>{label}</span>
    <textarea spellCheck={false} {...rest} />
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
