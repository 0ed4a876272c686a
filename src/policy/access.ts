/** A tool call, taken apart into the things that it would touch. The policy judges each of them alike. */

/** `path` is absolute, but as it was spelled. `real` is where it leads. */
export interface Target {
  readonly path: string
  readonly real: string
}

/** One word of a shell command. If it is not `known`, only the shell can tell its value, and `text` is its source. */
export interface Word {
  readonly text: string
  readonly known: boolean
  /** It is one of the files that a glob may give. */
  readonly globbed?: boolean
}

/** What a program is likely to do to a path: nothing, change it, or take all that lies below it too. */
export type Change = "none" | "itself" | "all"

export type Access =
  /** `names` lists what is there, and `contents` reads all that lies below a folder. */
  | ({ readonly kind: "read"; readonly depth: "file" | "names" | "contents" } & Target)
  | ({ readonly kind: "write" } & Target)
  /** An argument of a program that the policy does not know. It may be a path, or it may not. */
  | ({ readonly kind: "mention"; readonly change: Change } & Target)
  | {
      readonly kind: "run"
      /** As written, with the variables that are set for it. Allow rules must match these. */
      readonly words: ReadonlyArray<Word>
      /** The program and its arguments after expansion, and any that it starts in turn. Deny rules match any. */
      readonly starts: ReadonlyArray<ReadonlyArray<Word>>
      /** Why it is not known to only read. */
      readonly objection: string | undefined
      /** The kinds of deny rule that it might break through words whose value is not known. */
      readonly blind: ReadonlyArray<"run" | "read" | "write">
    }
  /** Something that cannot be told in advance. It could be what any deny rule `about` that kind forbids. */
  | { readonly kind: "unclear"; readonly about: "run" | "read" | "write" | "nothing"; readonly why: string }
  /** Without a `host`, a web search. */
  | { readonly kind: "network"; readonly host: string | undefined }
  | { readonly kind: "tool"; readonly objection: string | undefined }
