import { type Migration, statements } from "./migration.ts"

export const webhooks: Migration = statements()
