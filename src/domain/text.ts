const isHighSurrogate = (unit: number): boolean => unit >= 0xd800 && unit <= 0xdbff

/** At most `length` UTF-16 units from the start of `text`, never ending inside a character. */
export const head = (text: string, length: number): string =>
  text.length <= length ? text : text.slice(0, isHighSurrogate(text.charCodeAt(length - 1)) ? length - 1 : length)

/** Like `head`, with an ellipsis to show that something is missing. */
export const shorten = (text: string, length: number): string =>
  text.length <= length ? text : `${head(text, length - 1)}…`
