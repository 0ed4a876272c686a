type Prefix = "ses" | "inp" | "run" | "apr" | "tok" | "grt" | "whk" | "blb" | "own" | "tsk"

/** A prefix that names the kind, then 80 random bits. The random part comes first so that a short form stays unique. */
export const newId = (prefix: Prefix): string => {
  const digits = crypto.randomUUID().replaceAll("-", "")
  // A UUID's version and variant digits are not random, so they are left out.
  return `${prefix}_${digits.slice(0, 12)}${digits.slice(-8)}`
}
