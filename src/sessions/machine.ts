/** The session's rules, as a pure function: what runs next, and what a stop, an answer or a failure leads to. */
import type { Input } from "../domain/input.ts"
import {
  abandon,
  budgetExceeded,
  cancelUnsettled,
  deliver,
  endRun,
  loseSubAgents,
  newJob,
  resolve,
  settle,
  startAlone,
  startRun,
  withdrawApprovals,
} from "./runs.ts"
import {
  Action,
  inOrder,
  type Job,
  Message,
  placed,
  type Question,
  record,
  type Situation,
  type Stop,
  type Transition,
  type Work,
} from "./work.ts"

const ready = (work: Work): Work => (work.phase._tag === "Preparing" ? { ...work, phase: { _tag: "Ready" } } : work)

const isPreparing = ({ phase }: Work, job: Job) => phase._tag === "Preparing" && phase.job === job

export const waitsForPerson = (work: Work): boolean => work.approvals.some(({ taskId }) => taskId === undefined)

const nextJob = (work: Work): Job | undefined => {
  if (work.paused) {
    const { job, until } = work.paused
    // An agent that waits for its sub-agents has no answer yet, and asking again would only use up the attempts.
    const isEarly = job.after?.reason === "invalid_output" && work.tasks.some((task) => task.isAgent)
    return until === undefined && !isEarly && !waitsForPerson(work) ? job : undefined
  }
  return work.queue[0] === undefined ? undefined : newJob([work.queue[0]])
}

const advance = (work: Work): Transition => {
  const job = work.phase._tag === "Ready" && !work.closing ? nextJob(work) : undefined
  return job ? [{ ...work, phase: { _tag: "Preparing", job } }, [Action.Prepare({ job })]] : [work, []]
}

const markStopping = (work: Work, why: Stop): Work => {
  const { phase } = work
  // The user's stop is final, and otherwise the first reason stands.
  if (phase._tag !== "Working" || (phase.stopping !== undefined && why !== "user")) return work
  return { ...work, phase: { ...phase, stopping: why } }
}

const stop = (work: Work, why: Stop, situation: Situation): Transition => {
  if (work.phase._tag === "Working")
    return [markStopping(work, why), [why === "waiting" ? Action.Park() : Action.Interrupt()]]
  if (why !== "user") return [work, []]
  const job = work.phase._tag === "Preparing" ? work.phase.job : work.paused?.job
  return inOrder(
    work,
    (now) => (job ? abandon(now, job, { status: "cancelled" }, situation) : [now, []]),
    cancelUnsettled,
  )
}

const withdraw = (work: Work, inputId: string): Transition => {
  if (!work.queue.includes(inputId)) return [work, []]
  const wasNext = work.phase._tag === "Preparing" && work.phase.job.inputIds.includes(inputId)
  const queue = work.queue.filter((other) => other !== inputId)
  return [{ ...(wasNext ? ready(work) : work), queue }, [record({ type: "input.withdrawn", inputId })]]
}

const accept = (work: Work, input: Input, situation: Situation): Transition => {
  const { inputId, delivery } = input
  const accepted = (now: Work): Transition => [now, [record({ type: "input.accepted", ...input })]]
  const { phase } = work
  // A command, or an input that wants its own structured answer, needs a run to itself.
  const canJoin = input.command === undefined && input.outputSchema === undefined
  if (delivery === "steer" && canJoin && phase._tag === "Working" && phase.stopping === undefined) {
    return inOrder(work, accepted, (now) => [
      { ...now, phase: { ...phase, steers: [...phase.steers, inputId] } },
      [Action.Steer({ inputId })],
    ])
  }
  if (delivery !== "redirect") return accepted({ ...work, queue: [...work.queue, inputId] })
  return inOrder(
    work,
    accepted,
    (now) => stop(now, "user", situation),
    (now) => [{ ...now, queue: [inputId, ...now.queue] }, []],
  )
}

const ask = (work: Work, question: Question): Transition => {
  const { approvalId, kind, toolCallId, taskId } = question
  const pending = { approvalId, kind, ...(toolCallId && { toolCallId }), ...(taskId && { taskId }) }
  const opened = (now: Work): Transition => [
    { ...now, approvals: [...now.approvals, pending] },
    [record(placed(now, { type: "approval.requested", ...question }))],
  ]
  const hasAsker =
    taskId === undefined ? work.phase._tag === "Working" : work.tasks.some((task) => task.taskId === taskId)
  return hasAsker ? opened(work) : [work, [Action.Reply({ approvalId, answer: { decision: "withdrawn" } })]]
}

/** With a `job`, the budget was found spent before that job's run; without, in the middle of a run. */
const overBudget = (work: Work, question: Question, job: Job | undefined, situation: Situation): Transition => {
  const halt = (now: Work): Transition =>
    situation.unattended ? [markStopping(now, "budget"), []] : ask(markStopping(now, "budget"), question)
  if (job === undefined) {
    const canHalt = work.phase._tag === "Working" && work.phase.stopping === undefined
    return canHalt ? inOrder(work, halt, (now) => [now, [Action.Interrupt()]]) : [work, []]
  }
  if (!isPreparing(work, job)) return [work, []]
  return inOrder(
    work,
    (now) => startAlone(now, job, situation),
    halt,
    (now) => endRun(now, { outcome: { status: "cancelled" } }, situation, false),
  )
}

const apply = (work: Work, message: Message, situation: Situation): Transition => {
  const unchanged: Transition = [work, []]
  const { phase } = work
  return Message.$match(message, {
    Reconsider: (): Transition => [ready(work), []],
    Accepted: ({ input }) => accept(work, input, situation),
    Withdraw: ({ inputId }) => withdraw(work, inputId),
    Prepared: ({ job }) =>
      isPreparing(work, job)
        ? inOrder(
            work,
            (now) => deliver(now, job, situation),
            (now) => [now, [Action.StartTurn({ job })]],
          )
        : unchanged,
    PrepareFailed: ({ job, error }) =>
      isPreparing(work, job) ? abandon(work, job, { status: "failed", error }, situation) : unchanged,
    OverBudget: ({ question, job }) => overBudget(work, question, job, situation),
    RunStarted: ({ event }) => startRun(work, event, situation),
    Steered: ({ inputId }): Transition => {
      if (phase._tag !== "Working" || !phase.steers.includes(inputId)) return unchanged
      const job = { ...phase.job, inputIds: [...phase.job.inputIds, inputId] }
      const steers = phase.steers.filter((other) => other !== inputId)
      return [
        { ...work, phase: { ...phase, job, steers } },
        [record(placed(work, { type: "input.delivered", inputId }))],
      ]
    },
    RunEnded: (ending) => endRun(work, ending, situation),
    Stop: ({ why }) => stop(work, why, situation),
    Close: ({ why }) =>
      inOrder(
        { ...markStopping(ready(work), why), closing: true },
        (now) => (why === "user" ? cancelUnsettled(now) : [now, []]),
        (now) => [now, [Action.Park()]],
      ),
    Asked: ({ question }) => ask(work, question),
    Answered: ({ approvalId, answer }) => {
      const pending = work.approvals.find((open) => open.approvalId === approvalId)
      if (pending === undefined) return unchanged
      const refusesBudget = pending.kind === "budget" && answer.decision === "deny"
      const giveUp = (now: Work): Transition =>
        now.paused && now.phase._tag !== "Working"
          ? abandon(now, now.paused.job, { status: "failed", error: budgetExceeded }, situation)
          : [markStopping(now, "user"), []]
      return inOrder(work, (now) => resolve(now, pending, answer), ...(refusesBudget ? [giveUp] : []))
    },
    TaskUpdated: ({ event }): Transition => {
      const { taskId, status, kind } = event
      const isKnown = work.tasks.some((task) => task.taskId === taskId)
      const recorded = (now: Work): Transition => [now, [record(event)]]
      if (status !== "running") {
        const tasks = work.tasks.filter((task) => task.taskId !== taskId)
        return inOrder(
          { ...work, tasks },
          (now) => withdrawApprovals(now, (pending) => pending.taskId === taskId),
          recorded,
        )
      }
      if (isKnown) return recorded(work)
      const delegated = work.delegated || (kind === "agent" && phase._tag === "Working")
      return recorded({
        ...work,
        tasks: [...work.tasks, { taskId, isAgent: kind === "agent", since: situation.seq }],
        delegated,
      })
    },
    Quiet: () => settle(work),
    AgentStopped: ({ error }) => loseSubAgents(work, error),
    TimeUp: (): Transition => [work.paused ? { ...work, paused: { job: work.paused.job } } : work, []],
  })
}

export const transition = (work: Work, message: Message, situation: Situation): Transition =>
  inOrder(work, (now) => apply(now, message, situation), advance)
