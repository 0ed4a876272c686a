/** Eyrie's own session tools, in the groups that a session's `tools` can name. */
import { browserTools } from "./built-in/browser.ts"
import { callLlm } from "./built-in/call-llm.ts"
import { submitPlan } from "./built-in/plan.ts"
import { sessionTools, setStatus } from "./built-in/sessions.ts"
import { sourceTools } from "./built-in/sources.ts"
import { taskTools } from "./built-in/tasks.ts"
import { validate } from "./built-in/validate.ts"
import type { Tool } from "./tool.ts"

/** Every turn pays for these, so they are few and their descriptions short. */
export const defaultTools = [submitPlan, validate, ...sourceTools, setStatus, callLlm]

export const optionalGroups = { browser: browserTools, sessions: sessionTools, tasks: taskTools }

type AnyTool = (typeof defaultTools | (typeof optionalGroups)[keyof typeof optionalGroups])[number]

/** All that their handlers need. */
export type HandlerServices = AnyTool extends infer Each ? (Each extends Tool<infer R> ? R : never) : never
