import { readdirSync } from "node:fs"
import { join } from "node:path"

/** Every file and folder below `folder`. A live agent's lock folders come and go, which fails a recursive `readdir`. */
export const pathsUnder = (folder: string): Array<string> =>
  readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name)
    try {
      return [path, ...(entry.isDirectory() ? pathsUnder(path) : [])]
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return []
      throw error
    }
  })
