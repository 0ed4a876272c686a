/** Reads `config.json` in the data folder. */
import { join } from "node:path"
import { Effect, FileSystem, Schema } from "effect"
import { InvalidRequest } from "../domain/errors.ts"
import { ConfigFile } from "../domain/settings.ts"
import { parseSavedJson } from "./saved-json.ts"

/** A missing or blank file is an empty config. A misspelt key is an error, for it could be a deny rule. */
export const readConfigFile = (dataDir: string): Effect.Effect<ConfigFile, InvalidRequest, FileSystem.FileSystem> => {
  const file = join(dataDir, "config.json")
  return FileSystem.FileSystem.use((fs) => fs.readFile(file)).pipe(
    Effect.map((bytes) => new TextDecoder().decode(bytes)),
    Effect.catchReason("PlatformError", "NotFound", () => Effect.succeed("{}")),
    Effect.flatMap((text) => Effect.mapError(Effect.fromResult(parseSavedJson(text)), (message) => ({ message }))),
    Effect.flatMap(Schema.decodeUnknownEffect(ConfigFile, { onExcessProperty: "error" })),
    Effect.mapError(
      ({ message }) => new InvalidRequest({ code: "invalid_settings", message: `${file} is not valid: ${message}` }),
    ),
  )
}
