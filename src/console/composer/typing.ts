/** Pure: which suggestions the text in the message box calls for. */

export interface Trigger {
  readonly sign: "/" | "@"
  /** What follows the sign, up to the caret. */
  readonly word: string
}

/** A slash starts a command only as the first character, and an at-sign starts a mention only at the start of a word. */
export const triggerAt = (text: string, caret: number): Trigger | undefined => {
  const lastWord =
    text
      .slice(Math.max(0, caret - 300), caret)
      .split(/\s/)
      .at(-1) ?? ""
  const word = lastWord.slice(1)
  if (lastWord.startsWith("@")) return { sign: "@", word }
  return lastWord.length === caret && /^\/[^/]*$/.test(lastWord) ? { sign: "/", word } : undefined
}
