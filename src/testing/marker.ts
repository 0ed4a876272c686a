/** A script travels in a prompt, as a marker followed by a JSON array: `@mock [...]` or `@fake [...]`. */
export type Marker = "@mock" | "@fake"

export const writeScript = (marker: Marker, steps: ReadonlyArray<unknown>): string =>
  `${marker} ${JSON.stringify(steps)}`

export const hasScript = (marker: Marker, text: string): boolean => text.includes(`${marker} [`)

/** Parses the array behind the first marker. Other text may follow it. */
export const readScript = (marker: Marker, text: string): unknown => {
  const source = text.slice(text.indexOf(`${marker} [`) + marker.length)
  let depth = 0
  for (const token of source.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]]/g)) {
    if (token[0] === "[") depth += 1
    if (token[0] === "]" && --depth === 0) return JSON.parse(source.slice(0, token.index + 1))
  }
  throw new Error(`The array behind ${marker} is not closed.`)
}

/** Hosts put blocks of context round the user's text, each wrapped in a tag. */
const isContext = (text: string): boolean => /^<[a-z][\w-]*[\s>]/.test(text) && text.trimEnd().endsWith(">")

/** Of a message's text blocks, the one that a person typed. */
export const typedText = (blocks: ReadonlyArray<string>): string =>
  blocks.findLast((text) => !isContext(text)) ?? blocks.at(-1) ?? ""

/** The answer to a prompt that has no script. */
export const echo = (prompt: string): string => `ok: ${prompt.slice(0, 40).toWellFormed()}`
