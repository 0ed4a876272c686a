const FENCE = /^\s*(`{3,}|~{3,})(.*)/s

const NO_LIST_ITEM = /^[^\s\d*+-]|^\*\*/
/** Only a list that is longer than this is cut between its items. */
const LONG_LIST = 2000

/** Cuts Markdown where a new top-level block starts, so that only the last piece of a growing text is parsed again. */
export const blocksOf = (markdown: string): ReadonlyArray<string> => {
  const blocks: Array<string> = []
  let block = ""
  let openFence = ""
  let followsBlank = false
  for (const line of markdown.split(/(?<=\n)/)) {
    const startsBlock = block.length > LONG_LIST ? /^\S/.test(line) : NO_LIST_ITEM.test(line)
    if (followsBlank && openFence === "" && startsBlock) {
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
