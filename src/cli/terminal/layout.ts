/** Fits styled text into the columns of a terminal. */
import { CliOutput } from "effect/cli"
import { cyan, dim, render } from "./style.ts"

const TAB = "    "

export const width = (text: string): number => {
  const shown = render(text, false)
  return /^[ -~]*$/.test(shown) ? shown.length : CliOutput.displayWidth(shown)
}

/** Rows of at most `columns`, broken between words where there are any. Joined, they are the line again. */
export const wrap = (line: string, columns: number): ReadonlyArray<string> => {
  const rows: Array<string> = []
  let row = ""
  let used = 0
  const place = (piece: string, size: number) => {
    if (used > 0 && used + size > columns) {
      rows.push(row)
      row = ""
      used = 0
    }
    row += piece
    used += size
  }
  for (const word of line.replaceAll("\t", TAB).split(/(?<= )/)) {
    // Measuring is slow on long text, and no word with so many characters is worth keeping whole.
    const size = word.length > columns * 4 ? Infinity : width(word)
    if (size <= columns) place(word, size)
    else for (const character of word) place(character, width(character))
  }
  return [...rows, row]
}

export const oneLine = (text: string): string => text.trim().replace(/\s+/g, " ")

/** At most `columns` wide, with an ellipsis if something is missing. */
export const clip = (line: string, columns: number): string => {
  if (line.length <= columns * 4 && width(line) <= columns) return line
  let kept = ""
  let used = 1
  for (const character of line) {
    used += width(character)
    if (used > columns) break
    kept += character
  }
  // Empty styles close any that the cut left open.
  return `${kept}…${dim(cyan(""))}`
}

export const indent = (text: string, margin = "  "): string => margin + text.split("\n").join(`\n${margin}`)

const pad = (text: string, columns: number): string => text + " ".repeat(Math.max(0, columns - width(text)))

/** Aligned columns. The last one gives way when the rows are wider than `columns`. */
export const table = (rows: ReadonlyArray<ReadonlyArray<string>>, columns = Infinity): string => {
  const cells = rows.map((row) => row.map(oneLine))
  const widths = (cells[0] ?? [])
    .slice(0, -1)
    .map((_, at) => cells.reduce((widest, row) => Math.max(widest, width(row[at] ?? "")), 0))
  const room = Math.max(20, columns - widths.reduce((sum, size) => sum + size + 2, 0))
  const fit = (cell: string, size: number | undefined) =>
    size !== undefined ? pad(cell, size) : room === Infinity ? cell : clip(cell, room)
  return cells
    .map((row) =>
      row
        .map((cell, at) => fit(cell, widths[at]))
        .join("  ")
        .trimEnd(),
    )
    .join("\n")
}
