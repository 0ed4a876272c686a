/** A conversation as Markdown, a message at a time. */
import type { Session } from "../../domain/session.ts"
import type { TranscriptMessage } from "../../domain/transcript.ts"

const inline = (text: string) => text.replace(/\s+/g, " ").replace(/[\\`*[\]<>&#]/g, "\\$&")

/** The fence is longer than any run of backticks in the text, so nothing in it can end the block. */
const fenced = (text: string, language = "") => {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2)
  const fence = "`".repeat(longest + 1)
  return `${fence}${language}\n${text}\n${fence}`
}

/** A quote also ends a code block that the message left open. */
const quoted = (text: string) => `> ${text.replace(/\r\n?|\n/g, "\n> ")}`

const blocksOf = (message: TranscriptMessage): ReadonlyArray<string> => {
  const by = message.parentToolCallId === undefined ? "" : " (sub-agent)"
  switch (message.role) {
    case "user":
      return [
        "## User",
        quoted(message.text),
        ...(message.attachments ?? []).map(({ name, mediaType }) => `Attached: ${inline(name)} (${mediaType})`),
      ]
    case "assistant":
    case "reasoning": {
      const heading = message.role === "assistant" ? "## Assistant" : "### Reasoning"
      return [`${heading}${by}${message.ending ? " (interrupted)" : ""}`, quoted(message.text)]
    }
    case "tool":
      return [
        `### Tool${by}: ${inline(message.name)} (${message.status})`,
        fenced(JSON.stringify(message.input ?? {}, undefined, 2), "json"),
        ...(message.text === "" ? [] : [fenced(message.text)]),
      ]
    case "cleared":
      return ["---", "The conversation was cleared here."]
  }
}

export const markdownOf = (message: TranscriptMessage): string => `\n${blocksOf(message).join("\n\n")}\n`

export const markdownHeading = ({ id, title, provider, cwd, createdAt }: Session): string =>
  `# ${inline(title || id)}\n\n${[id, provider, cwd, createdAt].map(inline).join(" · ")}\n`
