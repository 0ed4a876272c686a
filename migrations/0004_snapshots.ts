import { type Migration, statements } from "./migration.ts"

export const snapshots: Migration = statements()
