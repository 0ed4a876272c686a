/** Turns of phrase that the command line and the console share. It loads no Effect. */

export const plural = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? "" : "s"}`

/** Joins the parts that are there. */
export const dotted = (...parts: ReadonlyArray<string | false | undefined>): string => parts.filter(Boolean).join(" · ")
