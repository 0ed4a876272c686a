/** Numbers, times and ids as people like to read them. */

export const dollars = (amount: number): string => `$${amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2)}`

export const thousands = (amount: number): string =>
  amount < 1000 ? `${amount}` : amount < 999_950 ? `${(amount / 1e3).toFixed(1)}k` : `${(amount / 1e6).toFixed(1)}M`

export const elapsed = (millis: number): string => {
  const seconds = Math.max(0, Math.floor(millis / 1000))
  const minutes = Math.floor(seconds / 60)
  const hours = Math.floor(minutes / 60)
  if (minutes === 0) return `${seconds}s`
  if (hours === 0) return `${minutes}m ${seconds % 60}s`
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`
}

export const took = (millis: number): string => (millis < 10_000 ? `${(millis / 1000).toFixed(1)}s` : elapsed(millis))

export const ago = (time: string, now: number): string => `${elapsed(now - Date.parse(time)).split(" ")[0]} ago`

/** The kind's prefix and eight digits, which every command takes in place of the whole id. */
export const shortId = (id: string): string => id.slice(0, 12)

/** As a shell would need it typed. */
export const quoted = (word: string): string =>
  /^[\w./:=@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`

export const allowFlags = (rules: ReadonlyArray<string>): string =>
  Array.from(new Set(rules), (rule) => `--allow ${quoted(rule)}`).join(" ")
