import { type Migration, statements } from "./migration.ts"

export const grants: Migration = statements()
