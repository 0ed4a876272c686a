/** Styles Markdown and diffs a line at a time, so that an answer can be shown while it is still being written. */
import { bold, cyan, dim, green, red } from "./style.ts"

interface StyledLine {
  readonly text: string
  /** Code is left for the terminal to wrap, so that it can be copied. */
  readonly isCode: boolean
  /** The fence that is open after this line. */
  readonly fence: string | undefined
}

const inline = (text: string): string =>
  text.replace(/`([^`]+)`|(?<![\w*])\*\*(?! )([^*]+)\*\*/g, (_, code?: string, strong?: string) =>
    code === undefined ? bold(inline(strong ?? "")) : cyan(code),
  )

const prose = (line: string): string => {
  const [, heading] = /^#{1,6} (.*)/.exec(line) ?? []
  if (heading !== undefined) return bold(inline(heading))
  return inline(line.replace(/^( *)[-*] /, "$1• ").replace(/^> /, dim("│ ")))
}

export const markdownLine = (line: string, fence: string | undefined): StyledLine => {
  const [, marker, rest] = /^ *(`{3,}(?=[^`]*$)|~{3,})(.*)/.exec(line) ?? []
  if (fence === undefined) return { text: marker ? dim(line) : prose(line), isCode: false, fence: marker }
  const closes = marker?.startsWith(fence) && rest?.trim() === ""
  return closes ? { text: dim(line), isCode: false, fence: undefined } : { text: line, isCode: true, fence }
}

export const markdown = (text: string): string => {
  let fence: string | undefined
  return text
    .split("\n")
    .map((line) => {
      const styled = markdownLine(line, fence)
      fence = styled.fence
      return styled.text
    })
    .join("\n")
}

const diffLine = (line: string): string => {
  if (/^(diff |index |--- |\+\+\+ )/.test(line)) return bold(line)
  if (line.startsWith("@@")) return cyan(line)
  return line.startsWith("+") ? green(line) : line.startsWith("-") ? red(line) : line
}

export const diff = (patch: string): string => patch.split(/\r?\n/).map(diffLine).join("\n")
