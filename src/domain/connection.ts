/** How an agent reaches its model. */
import type { Redacted } from "effect"

type Secret = Redacted.Redacted<string>

/** A connection with its secrets opened, on its way to one agent's process. */
export type Credential =
  /** Whatever the daemon's own environment gives. */
  | { readonly kind: "default" }
  /** The agent's own login, with every credential variable removed. */
  | { readonly kind: "login"; readonly configDir?: string }
  | { readonly kind: "api-key"; readonly apiKey: Secret; readonly baseUrl?: string }
  | { readonly kind: "oauth"; readonly token: Secret; readonly baseUrl?: string }
  | { readonly kind: "gateway"; readonly baseUrl: string; readonly token: Secret }
  | { readonly kind: "bedrock"; readonly region: string; readonly profile?: string; readonly baseUrl?: string }
  | { readonly kind: "vertex"; readonly region: string; readonly project: string; readonly baseUrl?: string }
