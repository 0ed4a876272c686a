/** The text that a person is typing. Node's readline does the editing and the history; Eyrie does the drawing. */
import { createInterface, type Key } from "node:readline"
import { PassThrough } from "node:stream"
import { type Effect, Latch, Option, type Terminal } from "effect"
import { width, wrap } from "./layout.ts"
import type { Panel } from "./screen.ts"
import { cyan, dim } from "./style.ts"

/** Stands for a line break inside readline, to which a real one means the end. */
const BREAK = "\u2424"
/** Has no width, so it goes through wrapping and shows where the cursor lands. */
const CURSOR = dim("").charAt(0)
const PROMPT = `${cyan("›")} `
const MARGIN = "  "

export interface Editor {
  readonly text: () => string
  readonly whenEmpty: Effect.Effect<void>
  readonly insert: (text: string) => void
  readonly press: (key: Terminal.UserInput) => void
  /** Gives the text, and moves it to the history. */
  readonly take: () => string
  readonly panel: (columns: number, hidden: boolean) => Panel
}

export const makeEditor = (): Editor => {
  const readline = createInterface({ input: new PassThrough(), terminal: true, historySize: 200 })
  const text = () => readline.line.replaceAll(BREAK, "\n")
  const empty = Latch.makeUnsafe(true)
  const write = (data: string, key?: Key) => {
    readline.write(data, key)
    if (readline.line === "") empty.openUnsafe()
    else empty.closeUnsafe()
  }
  return {
    text,
    whenEmpty: empty.await,
    insert: (added) => write(added.replace(/\r\n?|[\n\u2028\u2029]/g, BREAK)),
    press: ({ input, key }) =>
      write(
        Option.getOrElse(input, () => ""),
        key,
      ),
    take: () => {
      const taken = text()
      write("", { name: "return" })
      return taken
    },
    panel: (columns, hidden) => {
      const shown = hidden ? "•".repeat(readline.line.length) : text()
      const rows = `${shown.slice(0, readline.cursor)}${CURSOR}${shown.slice(readline.cursor)}`
        .split("\n")
        .flatMap((line) => wrap(line, columns - MARGIN.length))
        .map((row, at) => (at === 0 ? PROMPT : MARGIN) + row)
      const row = rows.findIndex((content) => content.includes(CURSOR))
      const column = width(rows[row]?.split(CURSOR)[0] ?? "")
      return { rows: rows.map((content) => content.replace(CURSOR, "")), cursor: { row, column } }
    },
  }
}
