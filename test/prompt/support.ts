import { PDF } from "@libpdf/core"
import { Effect } from "effect"
import sharp from "sharp"

export const skillFile = (name: string, body = `How to ${name}.`, extra = "") =>
  `---\nname: ${name}\ndescription: About ${name}\n${extra}---\n${body}\n`

export const png = (width: number, height: number) =>
  Effect.promise(() =>
    sharp({ create: { width, height, channels: 3, background: "teal" } })
      .png()
      .toBuffer(),
  )

export const pdf = (pages: number, ownerPassword?: string) =>
  Effect.promise(async () => {
    const document = PDF.create()
    for (let page = 0; page < pages; page++) document.addPage()
    if (ownerPassword) document.setProtection({ ownerPassword })
    return Buffer.from(await document.save())
  })

export const attach = (name: string, content: string | Uint8Array) => ({
  name,
  data: Buffer.from(content).toString("base64"),
})
