import { createContext } from "react"
import { emptyTimeline } from "../data/timeline.ts"

/** For a tool call, which may have started a sub-agent with a thread of its own. */
export const TimelineContext = createContext(emptyTimeline)

export const SessionContext = createContext({ id: "", cwd: "" })
