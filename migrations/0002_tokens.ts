import { type Migration, statements } from "./migration.ts"

export const tokens: Migration = statements()
