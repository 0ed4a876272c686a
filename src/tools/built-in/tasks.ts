/** One list of tasks for a whole family of sessions. They are notes: none starts or wakes a session. */
import { Effect, Schema } from "effect"
import { TaskFields, TaskPatch } from "../../domain/task.ts"
import { Caller } from "../caller.ts"
import { Family } from "../family.ts"
import { Tasks } from "../tasks.ts"
import { defineTool, harmless } from "../tool.ts"

const familyIds = Family.use(({ members }) => Effect.map(members, (sessions) => sessions.map(({ id }) => id)))

const checkAssignee = ({ assignee }: TaskPatch) =>
  assignee === undefined ? Effect.void : Family.use((family) => family.get(assignee))

const createTask = defineTool({
  name: "create_task",
  description: "Add a task to the stored list that this session shares with its parent and children.",
  input: Schema.Struct({ ...TaskPatch.fields, title: TaskFields.fields.title }),
  action: harmless,
  run: Effect.fnUntraced(function* (fields) {
    yield* checkAssignee(fields)
    return yield* (yield* Tasks).create((yield* Caller).session.id, { status: "pending", ...fields })
  }),
})

const updateTask = defineTool({
  name: "update_task",
  description: "Change a task on the shared list.",
  input: Schema.Struct({ id: Schema.String, ...TaskPatch.fields }),
  action: harmless,
  run: Effect.fnUntraced(function* ({ id, ...patch }) {
    yield* checkAssignee(patch)
    return yield* (yield* Tasks).update(yield* familyIds, id, patch)
  }),
})

const listTasks = defineTool({
  name: "list_tasks",
  description: "Show the shared list of tasks.",
  input: Schema.Struct({ status: TaskPatch.fields.status }),
  action: harmless,
  run: Effect.fnUntraced(function* ({ status }) {
    const tasks = yield* (yield* Tasks).list(yield* familyIds)
    return tasks.filter((task) => status === undefined || task.status === status)
  }),
})

export const taskTools = [createTask, updateTask, listTasks]
