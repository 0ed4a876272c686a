/** Bounds synchronous work whose cost a caller decides, and which would otherwise stall every session. */
import { runInNewContext } from "node:vm"

const TIME_LIMIT_MS = 2000

/** Throws if `work` does not return in time. A fiber cannot be interrupted in the middle of a call; a script can. */
export const withTimeLimit = <A>(work: () => A): A => runInNewContext("work()", { work }, { timeout: TIME_LIMIT_MS })
