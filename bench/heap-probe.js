// Preloaded into a daemon: on SIGUSR2 it collects the garbage and prints how many bytes are left.
let count = 0
process.on("SIGUSR2", () => {
  globalThis.gc()
  globalThis.gc()
  const { heapUsed, external } = process.memoryUsage()
  console.log(`heap ${++count}: ${heapUsed + external}`)
})
