import { type Migration, statements } from "./migration.ts"

export const messages: Migration = statements()
