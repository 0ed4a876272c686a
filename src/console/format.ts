/** Numbers, times and names as people read them. */
import type { Session } from "../domain/session.ts"
import { totalTokens } from "../domain/usage-sums.ts"
import type { Usage } from "../domain/usage.ts"

const money = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" })
const short = new Intl.NumberFormat("en-US", { notation: "compact" })

export const dollars = (amount: number): string => (amount > 0 && amount < 0.005 ? "<$0.01" : money.format(amount))

export const compact = (amount: number): string => short.format(amount)

export const tokens = (usage: Usage): string => `${compact(totalTokens(usage))} tokens`

export const inAndOut = (usage: Usage): string =>
  `${compact(totalTokens(usage) - usage.outputTokens)} tokens in, ${compact(usage.outputTokens)} out`

/** Some agents report no cost. Empty if nothing was used. */
export const spent = (usage: Usage): string => {
  if (usage.costUsd > 0) return dollars(usage.costUsd)
  return totalTokens(usage) > 0 ? tokens(usage) : ""
}

export const duration = (millis: number): string => {
  const seconds = Math.max(1, Math.round(millis / 1000))
  const minutes = Math.floor(seconds / 60)
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h ${minutes % 60}m`
  return minutes > 0 ? `${minutes}m ${seconds % 60}s` : `${seconds}s`
}

export const age = (at: string, now: number): string => {
  const minutes = Math.floor((now - Date.parse(at)) / 60_000)
  if (minutes >= 1440) return `${Math.floor(minutes / 1440)}d`
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h`
  return minutes > 0 ? `${minutes}m` : "now"
}

export const titleOf = (session: { readonly title?: string | null }): string => session.title || "Untitled session"

export const homeOf = (session: Session): string => session.worktree?.repository ?? session.cwd

export const projectOf = (session: Session): string => homeOf(session).split("/").findLast(Boolean) ?? "/"

// oxlint-disable-next-line no-control-regex
export const withoutColours = (output: string): string => output.replace(/\u001b\[[\d;?]*[a-z]/gi, "")
