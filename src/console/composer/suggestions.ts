/** The commands and mentions that fit what is being typed. */
import { keepPreviousData, useQuery } from "@tanstack/react-query"
import { eyrie } from "../data/client.ts"
import { useOffer, useSources } from "../data/queries.ts"
import type { Trigger } from "./typing.ts"

export interface Suggestion {
  /** Replaces the trigger. */
  readonly text: string
  readonly name: string
  readonly detail: string
}

const mention = (kind: string, name: string, description?: string): Suggestion => ({
  text: `[${kind}:${name}]`,
  name,
  detail: description ? `${kind} · ${description}` : kind,
})

export const useSuggestions = (id: string | undefined, trigger: Trigger | undefined): ReadonlyArray<Suggestion> => {
  const enabled = trigger?.sign === "@" && id !== undefined
  const commands = useOffer(id, trigger?.sign === "/").data?.commands ?? []
  const skills = useQuery({ queryKey: ["skills", id], queryFn: () => eyrie.sessions.skills(id ?? ""), enabled }).data
  const files = useQuery({
    queryKey: ["files", id, trigger?.word],
    queryFn: () => eyrie.sessions.files(id ?? "", trigger?.word ?? ""),
    placeholderData: keepPreviousData,
    enabled,
  }).data
  const sources = useSources().data ?? []
  if (trigger === undefined) return []

  const { sign, word } = trigger
  const all =
    sign === "/"
      ? commands.map(({ name, description }) => ({ text: `/${name}`, name, detail: description }))
      : [
          ...(skills ?? []).flatMap((skill) => (skill.error ? [] : mention("skill", skill.name, skill.description))),
          ...sources.map((source) => mention("source", source.name, source.description)),
          ...(word.endsWith("/") ? [mention("folder", word)] : []),
          ...(files ?? []).map((path) => mention("file", path)),
        ]
  const matching = all.filter(({ name }) => name.toLowerCase().includes(word.toLowerCase()))
  return matching.toSorted((a, b) => Number(b.name.startsWith(word)) - Number(a.name.startsWith(word)))
}
