import { Result } from "effect"
import stripJsonComments from "strip-json-comments"

/** JSON as people save it: with a BOM, comments or trailing commas, or blank for `{}`. A failure says where the fault is. */
export const parseSavedJson = (text: string): Result.Result<unknown, string> =>
  Result.try({
    try: (): unknown => JSON.parse(stripJsonComments(text.trim() || "{}", { trailingCommas: true })),
    // V8 quotes the text around a bad token, and that may be a secret.
    catch: (error) => String(error).replace(/^SyntaxError: |, (?:\.\.\.)?".*/gs, ""),
  })
