/** Sub-agents and long shell commands. Only those in the background are reported: the others are plain tool calls. */
import type { Draft } from "../../domain/events.ts"
import { without } from "../steps.ts"
import type { SystemLine } from "./wire.ts"

interface Task {
  readonly event: Draft<"task.updated">
  readonly inBackground: boolean
}
export type Tasks = ReadonlyMap<string, Task>

type TaskLine = SystemLine<"task_started" | "task_progress" | "task_updated" | "task_notification">

const describe = (line: TaskLine): Draft<"task.updated"> => {
  const type = "task_type" in line ? (line.task_type ?? "") : ""
  return {
    type: "task.updated",
    taskId: line.task_id,
    kind: type.includes("agent") ? "agent" : type.includes("bash") ? "shell" : "other",
    status: "running",
    description: ("description" in line && line.description) || "",
    ...("tool_use_id" in line && line.tool_use_id && { toolCallId: line.tool_use_id }),
  }
}

export const updateTasks = (tasks: Tasks, line: TaskLine): readonly [Tasks, ReadonlyArray<Draft<"task.updated">>] => {
  const known = tasks.get(line.task_id)
  const keep = (task: Task) => [new Map(tasks).set(line.task_id, task), task.inBackground ? [task.event] : []] as const
  switch (line.subtype) {
    case "task_started":
      return keep({ event: describe(line), inBackground: line.is_backgrounded !== false })
    case "task_updated":
      return known && line.patch.is_backgrounded ? keep({ ...known, inBackground: true }) : [tasks, []]
    case "task_progress":
      return [tasks, known?.inBackground ? [{ ...known.event, summary: line.description ?? "" }] : []]
    case "task_notification": {
      const status = line.status === "failed" || line.status === "stopped" ? line.status : "completed"
      const last = { ...(known?.event ?? describe(line)), status, summary: line.summary ?? "" } as const
      return [without(tasks, line.task_id), known?.inBackground === false ? [] : [last]]
    }
  }
}

/** Marks what a sub-agent in the background does, for that outlives the run. */
export const taskOf = (tasks: Tasks, agentId: string | null | undefined): { readonly taskId?: string } =>
  agentId && tasks.get(agentId)?.inBackground ? { taskId: agentId } : {}
