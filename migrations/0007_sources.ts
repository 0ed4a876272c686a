import { type Migration, statements } from "./migration.ts"

export const sources: Migration = statements()
