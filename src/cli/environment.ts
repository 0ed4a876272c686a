import type { Environment } from "../domain/settings.ts"

/** The variables that this command was started with. The command line reads them here and nowhere else. */
export const env: Environment = { ...process.env }
