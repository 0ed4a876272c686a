/** The editor's pipes, as the stream of messages that the protocol's SDK works on. */
import { once } from "node:events"
import { Readable, type Writable } from "node:stream"
import { ndJsonStream, type Stream } from "@agentclientprotocol/sdk"

/** What one tick sends goes out in one write. A replay would otherwise make a system call for each of its messages. */
const batched = (output: Writable) =>
  new WritableStream<Uint8Array>({
    start: (controller) => void output.on("error", (error) => controller.error(error)),
    write: async (bytes) => {
      output.cork()
      process.nextTick(() => output.uncork())
      if (!output.write(bytes)) await once(output, "drain")
    },
  })

export const wireOf = (input: Readable, output: Writable): Stream =>
  ndJsonStream(batched(output), Readable.toWeb(input) as ReadableStream<Uint8Array>)
