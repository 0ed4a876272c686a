import { readFileSync, writeFileSync } from "node:fs"
import { NodeServices } from "@effect/platform-node"
import { expect, it } from "@effect/vitest"
import { Effect, FileSystem, Layer } from "effect"
import { TestClock } from "effect/testing"
import { Reaper } from "../../src/runner/reaper.ts"
import { Slots } from "../../src/runner/slots.ts"
import { Spares } from "../../src/runner/spares.ts"
import { settingsLayer } from "../../src/settings.ts"
import { isAlive } from "../support/processes.ts"
import { eventually } from "../support/wait.ts"

const services = Spares.layer.pipe(
  Layer.provide([Reaper.layer, Slots.layer]),
  Layer.provide(settingsLayer({ env: {}, config: {}, spares: 1 })),
  Layer.provideMerge(NodeServices.layer),
)

it.effect("a spare that nobody claims is replaced when it is old, again and again", () =>
  Effect.gen(function* () {
    const pids = yield* (yield* FileSystem.FileSystem).makeTempFileScoped({ prefix: "eyrie-test-" })
    writeFileSync(pids, "")
    const areAlive = (...expected: ReadonlyArray<boolean>) =>
      TestClock.withLive(
        eventually(() => expect(readFileSync(pids, "utf8").match(/\d+/g)?.map(Number).map(isAlive)).toEqual(expected)),
      )
    const commandLine = { executable: "/bin/sh", args: ["-c", 'echo $$ >> "$0"; read -r line', pids], env: {} }
    yield* (yield* Spares).stock({ commandLine, greeting: [] })
    yield* areAlive(true)
    yield* TestClock.adjust("301 seconds")
    yield* areAlive(false, true)
    yield* TestClock.adjust("301 seconds")
    yield* areAlive(false, false, true)
  }).pipe(Effect.provide(services)),
)
