/** Files for the model to be shown. */
import { crc32, deflateSync } from "node:zlib"

const uint32 = (value: number): Buffer => Buffer.from(value.toString(16).padStart(8, "0"), "hex")

const chunk = (type: string, data: Buffer): Buffer => {
  const body = Buffer.concat([Buffer.from(type), data])
  return Buffer.concat([uint32(data.length), body, uint32(crc32(body))])
}

/** A black image in 8-bit grey. */
export const png = (width: number, height: number): Buffer =>
  Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.concat([uint32(width), uint32(height), Buffer.of(8, 0, 0, 0, 0)])),
    chunk("IDAT", deflateSync(Buffer.alloc((width + 1) * height))),
    chunk("IEND", Buffer.alloc(0)),
  ])

/** One empty page. */
export const pdf: Buffer = Buffer.from(`%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 72 72]>> endobj
xref
0 4
0000000000 65535 f\r
0000000009 00000 n\r
0000000056 00000 n\r
0000000111 00000 n\r
trailer <</Size 4 /Root 1 0 R>>
startxref
178
%%EOF
`)

/** How many PNG or JPEG images a request holds in base64. */
export const countImages = (request: string): number => request.match(/[",](iVBORw0KGgo|\/9j\/)/g)?.length ?? 0
