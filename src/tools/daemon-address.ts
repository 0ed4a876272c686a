/** Where a person's browser reaches this Eyrie. The HTTP server sets it, for an OAuth sign-in must come back there. */
import { Context, Layer, Ref } from "effect"

export class DaemonAddress extends Context.Service<DaemonAddress, Ref.Ref<string | undefined>>()(
  "eyrie/DaemonAddress",
) {
  static readonly layer: Layer.Layer<DaemonAddress> = Layer.effect(
    DaemonAddress,
    Ref.make<string | undefined>(undefined),
  )
}
