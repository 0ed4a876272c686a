/** Secrets and signatures as the Standard Webhooks specification has them. */
import { createHmac, randomBytes } from "node:crypto"
import { Redacted } from "effect"

const PREFIX = "whsec_"

export const newSigningSecret = (): string => PREFIX + randomBytes(32).toString("base64")

export const signedHeaders = (
  secret: Redacted.Redacted,
  message: { readonly id: string; readonly sentAtMillis: number; readonly body: string },
): Record<string, string> => {
  const timestamp = String(Math.floor(message.sentAtMillis / 1000))
  const key = Buffer.from(Redacted.value(secret).slice(PREFIX.length), "base64")
  const signature = createHmac("sha256", key).update(`${message.id}.${timestamp}.${message.body}`).digest("base64")
  return { "webhook-id": message.id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` }
}
