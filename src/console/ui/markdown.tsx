/** What a model wrote. HTML in it is shown as text, an image becomes a link, and a link can only lead to the web. */
import { type FC, memo, type ReactNode } from "react"
import ReactMarkdown, { type Components } from "react-markdown"
import remarkGfm from "remark-gfm"
import { blocksOf } from "./blocks.ts"
import { Code, LongText } from "./code.tsx"
import { OrPlain } from "./states.tsx"

/** The parser takes quadratic time on some texts. Past these lengths, Markdown is shown as it was written. */
const LONGEST_BLOCK = 12_000
const LONGEST_TEXT = 200_000

export const WebLink: FC<{ href?: string | undefined; children?: ReactNode }> = ({ href = "", children }) =>
  /^https?:\/\//i.test(href) ? (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  ) : (
    children
  )

const components: Components = {
  a: WebLink,
  img: ({ src, alt }) => <WebLink href={src}>[image{alt && `: ${alt}`}]</WebLink>,
  // The page has headings of its own, and a message must not disturb their outline.
  ...Object.fromEntries(
    ["h1", "h2", "h3", "h4", "h5", "h6"].map((level) => [
      level,
      ({ children }: { children: ReactNode }) => <p className={`heading ${level}`}>{children}</p>,
    ]),
  ),
  input: ({ checked }) => (checked ? "☑" : "☐"),
  table: ({ children }) => <table tabIndex={0}>{children}</table>,
  pre: ({ node }) => {
    const [code] = node?.children ?? []
    if (code?.type !== "element") return null
    const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("")
    return <Code text={text} language={/^language-(.+)/.exec(String(code.properties["className"]))?.[1]} />
  },
}

/** A block of HTML would be bare text, with no space round it. */
const htmlInParagraphs = () => (tree: { children: Array<{ type: string }> }) => {
  tree.children = tree.children.map((node) => (node.type === "html" ? { type: "paragraph", children: [node] } : node))
}

const Plain: FC<{ text: string }> = ({ text }) => (
  <pre className="plain">
    <LongText text={text} />
  </pre>
)

const isOnlyCode = (block: string) => /^```[^`\n]*\n/.test(block) && !block.trimEnd().slice(3, -3).includes("```")

const Block: FC<{ text: string }> = memo(({ text }) =>
  text.length > LONGEST_BLOCK && !isOnlyCode(text) ? (
    <Plain text={text} />
  ) : (
    <OrPlain text={text}>
      <ReactMarkdown remarkPlugins={[remarkGfm, htmlInParagraphs]} components={components}>
        {text}
      </ReactMarkdown>
    </OrPlain>
  ),
)

/** These join one block to another, so a text that has them is parsed whole. */
const DEFINITION = /^\[[^\]\n]{1,100}\]: /m

export const Markdown: FC<{ text: string }> = ({ text }) => {
  if (text.length > LONGEST_TEXT) return <Plain text={text} />
  const blocks = text.length <= LONGEST_BLOCK && DEFINITION.test(text) ? [text] : blocksOf(text)
  return (
    <div className="markdown">
      {blocks.map((block, index) => (
        <Block key={index} text={block} />
      ))}
    </div>
  )
}
