/** Context that the model reads and the user's transcript does not show. */

const TAG_OPENING = /<(?=[\s/]*system-reminder)/gi

/** Wraps `text` in the tags by which agents know context from a person's words. Nothing in it can close them. */
export const hidden = (text: string): string =>
  `<system-reminder>\n${text.replace(TAG_OPENING, "&lt;")}\n</system-reminder>`
