import { type FC, lazy, Suspense, useState } from "react"
import { compact } from "../format.ts"
import { CopyButton } from "./controls.tsx"

const Highlight = lazy(() => import("./highlight.tsx").catch(() => ({ default: ({ text }: { text: string }) => text })))

const MOST_HIGHLIGHTED = 20_000
const MOST_SHOWN_UNASKED = 100_000

export const Highlighted: FC<{ text: string; language: string | undefined }> = ({ text, language }) =>
  language === undefined || text.length > MOST_HIGHLIGHTED ? (
    text
  ) : (
    <Suspense fallback={text}>
      <Highlight text={text} language={language} />
    </Suspense>
  )

/** Laying out megabytes of text would freeze the page, so that waits for a click. */
export const LongText: FC<{ text: string; language?: string | undefined }> = ({ text, language }) => {
  const [isWhole, setWhole] = useState(false)
  if (isWhole || text.length <= MOST_SHOWN_UNASKED) return <Highlighted text={text} language={language} />
  return (
    <>
      {text.slice(0, MOST_SHOWN_UNASKED)}…{" "}
      <button onClick={() => setWhole(true)}>Show all {compact(text.length)} characters</button>
    </>
  )
}

export const Code: FC<{ text: string; language?: string | undefined }> = ({ text, language }) => (
  <div className="code">
    <pre tabIndex={0}>
      <LongText text={text.replace(/\n$/, "")} language={language} />
    </pre>
    <CopyButton text={text} />
  </div>
)

/** The highlighter knows languages by their usual file endings. */
export const languageOf = (path: string | undefined): string | undefined => path?.split(".").at(-1)
