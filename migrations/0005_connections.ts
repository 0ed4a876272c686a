import { type Migration, statements } from "./migration.ts"

export const connections: Migration = statements()
