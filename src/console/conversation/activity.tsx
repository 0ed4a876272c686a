/** What is under way, above the composer: the run, the plan, background tasks and queued messages. */
import { ChevronRight, Circle, CircleCheck, CircleDot, Clock, ListChecks, Square, X } from "lucide-react"
import { type FC, memo, use } from "react"
import type { PlanStep } from "../../domain/events.ts"
import { dotted } from "../../domain/wording.ts"
import { eyrie } from "../data/client.ts"
import { useAction } from "../data/queries.ts"
import type { Timeline } from "../data/timeline.ts"
import { dollars, duration } from "../format.ts"
import { Fold, IconButton } from "../ui/controls.tsx"
import { useNow } from "../ui/hooks.ts"
import { Problem, Spinner } from "../ui/states.tsx"
import { SessionContext } from "./context.ts"

const Working: FC<NonNullable<Timeline["run"]>> = ({ startedAt, costUsd }) => (
  <p className="working">
    <Spinner /> {dotted("Working", duration(useNow(1000) - Date.parse(startedAt)), costUsd > 0 && dollars(costUsd))}
  </p>
)

const MARKS = {
  pending: <Circle aria-label="To do" />,
  in_progress: <CircleDot aria-label="In progress" />,
  completed: <CircleCheck aria-label="Done" />,
}

const Plan: FC<{ steps: ReadonlyArray<PlanStep> }> = memo(({ steps }) => {
  const left = steps.filter(({ status }) => status !== "completed")
  const summary = (
    <>
      <ListChecks /> <b>Plan</b>
      <span className="clip grow">{(left.find(({ status }) => status === "in_progress") ?? left[0])?.text}</span>
      <small>
        {steps.length - left.length} of {steps.length}
      </small>
      <ChevronRight className="chevron" />
    </>
  )
  return (
    <Fold summary={summary}>
      {steps.map(({ id, text, status }) => (
        <p key={id} className={`line ${status}`}>
          {MARKS[status]} {text}
        </p>
      ))}
    </Fold>
  )
})

export const Activity: FC<{ timeline: Timeline; isBlocked: boolean }> = ({ timeline, isBlocked }) => {
  const { run, plan, runningTasks, waiting } = timeline
  const { id } = use(SessionContext)
  const stopTask = useAction((taskId: string) => eyrie.sessions.stopTask(id, taskId))
  const withdraw = useAction((inputId: string) => eyrie.sessions.withdraw(id, inputId))
  return (
    <>
      <p className="unseen" role="status">
        {isBlocked ? "The agent needs you" : run ? "The agent is working" : "The agent is idle"}
      </p>
      {run && !isBlocked && <Working {...run} />}
      <div className="activity">
        {plan.length > 0 && <Plan steps={plan} />}
        {runningTasks.map(({ taskId, kind, description }) => (
          <p key={taskId} className="line">
            <Spinner /> <b>{kind === "agent" ? "Sub-agent" : "Task"}</b>
            <span className="clip grow">{description}</span>
            <IconButton icon={Square} label={`Stop ${description}`} onClick={() => stopTask.mutate(taskId)} />
          </p>
        ))}
        {waiting.map(({ inputId, text, delivery }) => (
          <p key={inputId} className="line">
            <Clock /> <b>{delivery === "steer" ? "Steering" : "Queued"}</b>
            <span className="clip grow">{text.slice(0, 500)}</span>
            <IconButton icon={X} label="Withdraw" onClick={() => withdraw.mutate(inputId)} />
          </p>
        ))}
        <Problem error={stopTask.error ?? withdraw.error} />
      </div>
    </>
  )
}
