/** Loaded on first use: the grammars are a third of the console. */
import { toJsxRuntime } from "hast-util-to-jsx-runtime"
import { common, createLowlight } from "lowlight"
import { type FC, memo } from "react"
import { Fragment, jsx, jsxs } from "react/jsx-runtime"

const lowlight = createLowlight(common)

const Highlight: FC<{ text: string; language: string }> = memo(({ text, language }) =>
  lowlight.registered(language) ? toJsxRuntime(lowlight.highlight(language, text), { Fragment, jsx, jsxs }) : text,
)

export default Highlight
