/** How text goes into the full-text index, and how what a user types is looked up in it. */
import { head } from "../domain/text.ts"

const INDEXED_LENGTH = 1_000_000
/** A `tsvector` holds at most 1 MB, and numbers its words up to 16,383. */
const VECTOR_LENGTH = 100_000
const VECTOR_POSITIONS = 16_383
const QUERY_LENGTH = 1000
const MOST_TERMS = 32
/** A shorter prefix would read much of the index. */
const SHORTEST_PREFIX = 3
const SNIPPET_LEAD = 60
const SNIPPET_LENGTH = 200

/** These scripts put no spaces between words. Each character counts as one, and a search for several is a phrase. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu

export const indexable = (text: string): string => head(text, INDEXED_LENGTH).replace(UNSPACED, " $& ")

const termsOf = (query: string): ReadonlyArray<string> =>
  head(query, QUERY_LENGTH)
    .match(/[^\s\p{Cc}"]+/gu)
    ?.slice(0, MOST_TERMS) ?? [""]

/** Every term must be a word of the message, or the start of one. Each is quoted, so that none is FTS5 syntax. */
export const fts5Query = (query: string): string =>
  termsOf(query)
    .map((term) => `"${indexable(term)}"${term.length < SHORTEST_PREFIX ? "" : "*"}`)
    .join(" ")

/** PostgreSQL's own parser depends on the server's locale, so it is given words that are split and folded as FTS5 does. */
const lexemesOf = (text: string): ReadonlyArray<string> => {
  const folded = indexable(text).toLowerCase().normalize("NFD").replace(/\p{M}/gu, "").normalize()
  return folded.match(/[\p{L}\p{N}]{1,200}/gu) ?? []
}

export const tsVector = (text: string): string =>
  lexemesOf(head(text, VECTOR_LENGTH))
    .map((lexeme, index) => `${lexeme}:${(index % VECTOR_POSITIONS) + 1}`)
    .join(" ")

export const tsQuery = (query: string): string =>
  termsOf(query)
    .flatMap((term) => {
      const phrase = lexemesOf(term).join(" <-> ")
      return phrase === "" ? [] : `${phrase}${term.length < SHORTEST_PREFIX ? "" : ":*"}`
    })
    .join(" & ")

/** The index keeps no text, so it cannot cut snippets itself. */
export const snippetOf = (text: string, query: string): string => {
  const words = head(query, QUERY_LENGTH).match(/[\p{L}\p{N}]+/gu) ?? []
  const start = Math.max(0, text.search(new RegExp(words.join("|"), "iu")) - SNIPPET_LEAD)
  const part = head(text.slice(start), SNIPPET_LENGTH).replace(/^\p{Surrogate}/u, "")
  return `${start > 0 ? "…" : ""}${part.replace(/\s+/g, " ").trim()}${start + SNIPPET_LENGTH < text.length ? "…" : ""}`
}
