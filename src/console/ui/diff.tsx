import { parsePatch, type StructuredPatch, type StructuredPatchHunk } from "diff"
import { type FC, memo } from "react"
import { Code, Highlighted, languageOf } from "./code.tsx"
import { OrPlain } from "./states.tsx"

const MOST_LINES_DRAWN = 1500
const KINDS: Readonly<Record<string, string>> = { "+": "added", "-": "removed" }

const Hunk: FC<{ hunk: StructuredPatchHunk; language: string | undefined }> = ({ hunk, language }) => {
  let { oldStart: before, newStart: after } = hunk
  return (
    <div className="hunk">
      {hunk.lines.map((line, index) => {
        const sign = line.charAt(0)
        return (
          <div key={index} className={KINDS[sign]}>
            <i>{(sign === " " || sign === "-") && before++}</i>
            <i>{(sign === " " || sign === "+") && after++}</i>
            <b>{sign}</b>
            <span>
              <Highlighted text={line.slice(1)} language={language} />
            </span>
          </div>
        )
      })}
    </div>
  )
}

export const pathOf = (file: StructuredPatch): string => {
  const path = (file.newFileName === "/dev/null" ? file.oldFileName : file.newFileName) ?? ""
  return file.isGit ? path.replace(/^[ab]\//, "") : path
}

export const FileDiff: FC<{ file: StructuredPatch }> = memo(({ file }) => {
  const lines = file.hunks.flatMap((hunk) => hunk.lines)
  if (lines.length === 0) return <p className="note">{file.isBinary ? "A binary file." : "No line changed."}</p>
  if (lines.length > MOST_LINES_DRAWN) return <Code text={lines.join("\n")} />
  return (
    <div className="diff">
      {file.hunks.map((hunk, index) => (
        <Hunk key={index} hunk={hunk} language={languageOf(pathOf(file))} />
      ))}
    </div>
  )
})

const Files: FC<{ patch: string }> = memo(({ patch }) =>
  parsePatch(patch).map((file, index, all) => (
    <div key={index} className="framed">
      {all.length > 1 && <p className="note">{pathOf(file)}</p>}
      <FileDiff file={file} />
    </div>
  )),
)

/** The parser skips what is not part of a diff, such as a warning. A person who approves must see that too. */
export const Patch: FC<{ patch: string }> = ({ patch }) =>
  !patch.startsWith("--- ") || /^[^-+ @\\\n]/m.test(patch) ? (
    <Code text={patch} language="diff" />
  ) : (
    <OrPlain text={patch}>
      <Files patch={patch} />
    </OrPlain>
  )
