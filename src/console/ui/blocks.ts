const FENCE = /^\s*(`{3,}|~{3,})(.*)/s

/** Cuts Markdown where a new top-level block starts, so that only the last piece of a growing text is parsed again. */
export const blocksOf = (markdown: string): ReadonlyArray<string> => {
  const blocks: Array<string> = []
  let block = ""
  let openFence = ""
  let followsBlank = false
  for (const line of markdown.split(/(?<=\n)/)) {
    // An indented line or a list item may belong to the list before it.
    if (followsBlank && openFence === "" && /^[^\s\d*+-]|^\*\*/.test(line)) {
      blocks.push(block)
      block = ""
    }
    block += line
    followsBlank = line.trim() === ""
    const [, fence = "", rest = ""] = FENCE.exec(line) ?? []
    if (openFence === "") openFence = rest.includes("`") ? "" : fence
    else if (fence.startsWith(openFence) && rest.trim() === "") openFence = ""
  }
  return [...blocks, block]
}
