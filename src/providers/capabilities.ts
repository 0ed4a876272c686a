import type { Capabilities } from "../domain/provider.ts"

/** A provider names where it falls short of this. The conformance suite holds it to the rest. */
export const allNative: Capabilities = {
  policy: "native",
  modifyInput: "native",
  hostTools: "native",
  interrupt: "native",
  steer: "native",
  resume: "native",
  fork: "native",
  reconfigure: "native",
  images: "native",
  imageGuard: "native",
  documents: "native",
  reasoning: "native",
  commands: "native",
  compaction: "native",
  backgroundTasks: "native",
  cost: "native",
}
