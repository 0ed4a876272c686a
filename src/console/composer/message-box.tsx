/** A text area that suggests commands after `/` and mentions after `@`. */
import { type ComponentProps, type FC, type KeyboardEvent, useRef, useState } from "react"
import { flushSync } from "react-dom"
import { type Suggestion, useSuggestions } from "./suggestions.ts"
import { triggerAt } from "./typing.ts"

interface Props extends ComponentProps<"textarea"> {
  readonly sessionId: string | undefined
  readonly text: string
  readonly onText: (text: string) => void
}

const reveal = (option: Element | null) => {
  option?.scrollIntoView({ block: "nearest" })
}

export const MessageBox: FC<Props> = ({ sessionId, text, onText, onKeyDown, ...rest }) => {
  const box = useRef<HTMLTextAreaElement>(null)
  /** Where the last edit ended. Zero once the caret has left, which closes the list. */
  const [caret, setCaret] = useState(0)
  const [moves, setMoves] = useState(0)
  const trigger = triggerAt(text, caret)
  const suggestions = useSuggestions(sessionId, trigger)
  const chosen = suggestions.at(moves % suggestions.length)

  const accept = (suggestion: Suggestion) => {
    const start = `${text.slice(0, caret - 1 - (trigger?.word.length ?? 0))}${suggestion.text} `
    flushSync(() => onText(start + text.slice(caret)))
    box.current?.setSelectionRange(start.length, start.length)
    setCaret(0)
  }

  const press = (event: KeyboardEvent<HTMLTextAreaElement>) => {
    if (event.nativeEvent.isComposing) return
    if (chosen === undefined) return onKeyDown?.(event)
    if (event.key === "ArrowDown") setMoves(moves + 1)
    else if (event.key === "ArrowUp") setMoves(moves - 1)
    else if (event.key === "Enter" || event.key === "Tab") accept(chosen)
    else if (event.key === "Escape") setCaret(0)
    else return
    event.preventDefault()
  }

  return (
    <>
      {chosen && (
        <ul id="suggestions" className="suggestions" role="listbox" aria-label="Suggestions" tabIndex={0}>
          {suggestions.map((suggestion) => (
            <li
              key={suggestion.text}
              role="option"
              aria-selected={suggestion === chosen}
              {...(suggestion === chosen && {
                id: "suggestion",
                ref: reveal,
              })}
              onMouseDown={(event) => {
                event.preventDefault()
                accept(suggestion)
              }}
            >
              <span className="clip">{suggestion.name}</span> <small className="clip grow">{suggestion.detail}</small>
            </li>
          ))}
        </ul>
      )}
      <textarea
        ref={box}
        aria-label="Message"
        {...(chosen && { "aria-controls": "suggestions", "aria-activedescendant": "suggestion" })}
        value={text}
        onChange={({ target }) => {
          onText(target.value)
          setCaret(target.selectionStart)
          setMoves(0)
        }}
        onKeyDown={press}
        onBlur={() => setCaret(0)}
        {...rest}
      />
    </>
  )
}
