import { type Migration, statements } from "./migration.ts"

export const tasks: Migration = statements()
