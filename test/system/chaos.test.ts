/**
 * Clients do random things while the daemon and its agents are killed at random moments. A seed fixes the choices, but
 * not the timing. `CHAOS_ROUNDS` and `CHAOS_SEED` give a longer or another run.
 */
import { expect, it } from "@effect/vitest"
import { Array as Arr, Effect, Random } from "effect"
import { type Client, type Event, EyrieError } from "../../src/client/index.ts"
import { fakeScript, type FakeStep } from "../../src/testing/index.ts"
import { ofType } from "../support/events.ts"
import { brokenGuarantees } from "../support/guarantees.ts"
import { sandboxProcesses } from "../support/processes.ts"
import { connect } from "../support/remote.ts"
import { Sandbox } from "../support/sandbox.ts"
import { startDaemon, startEyrie } from "../support/spawn.ts"
import { eventually } from "../support/wait.ts"

const ROUNDS = Number(process.env.CHAOS_ROUNDS ?? 12)
const SEED = Number(process.env.CHAOS_SEED ?? 1)
/** A turn goes on at most twice, so four kills also reach the end of that. */
const ROUNDS_OF_A_TRIAL = 4
const env = { EYRIE_SPARES: "1", EYRIE_MAX_PROCESSES: "4", EYRIE_IDLE_TIMEOUT: "0.3" }

/** One session, and all that its clients were shown or promised. */
interface Witness {
  readonly id: string
  readonly seen: Array<Event>
  /** The ids of accepted inputs and answered approvals. */
  readonly promised: Array<string>
}

const pick = <A>(items: ReadonlyArray<A>) => Effect.map(Random.shuffle(items), ([first]) => first as A)
const upTo = (millis: number) => Effect.flatMap(Random.nextIntBetween(0, millis), Effect.sleep)

const STEPS: ReadonlyArray<FakeStep> = [
  { say: "{n} ", repeat: 40, delayMs: 4 },
  { say: "{n} ", repeat: 2000 },
  { say: "hmm ", repeat: 10, delayMs: 5, thinking: true },
  { tool: "Invented" },
  { tools: [{ tool: "First" }, { tool: "Second", output: "x", repeat: 300_000 }] },
  { orphans: 1 },
  { wait: 100 },
]

const answerAll = async (client: Client, { id, promised }: Witness, decision: "allow" | "deny") => {
  for (const { approvalId } of await client.approvals.list(id)) {
    await client.approvals.answer(approvalId, { decision })
    promised.push(approvalId)
  }
}

/** A lost connection or a lost race is expected. An internal error is not. */
const attempt = (request: () => Promise<unknown>) =>
  Effect.promise(() =>
    request().catch((error: unknown) => {
      if (error instanceof EyrieError && ![0, 404, 409, 503].includes(error.status)) throw error
    }),
  )

const act = Effect.fnUntraced(function* (client: Client, witness: Witness) {
  const { id, promised } = witness
  const text = fakeScript(yield* Effect.replicateEffect(pick(STEPS), 3))
  const delivery = yield* pick(["queue", "queue", "steer", "redirect"] as const)
  const decision = yield* pick(["allow", "deny"] as const)
  const submit = async () => promised.push((await client.sessions.submit(id, { text, delivery })).inputId)
  const answer = () => answerAll(client, witness, decision)
  const interrupt = () => client.sessions.interrupt(id)
  const withdraw = async () =>
    client.sessions.withdraw(id, (await client.sessions.queued(id)).at(-1)?.inputId ?? "none")
  yield* attempt(yield* pick([submit, submit, submit, answer, answer, answer, interrupt, withdraw]))
  yield* upTo(200)
})

const read = (client: Client, { id, seen }: Witness, until = Infinity) =>
  Effect.tryPromise(async (signal) => {
    if ((seen.at(-1)?.seq ?? 0) >= until) return
    for await (const event of client.sessions.events(id, { after: seen.at(-1)?.seq, signal })) {
      seen.push(event)
      if (event.seq >= until) return
    }
  })

/** Only an agent of this sandbox's daemon can be picked. */
const killAnAgent = Effect.gen(function* () {
  yield* upTo(600)
  const agents = (yield* sandboxProcesses).filter(({ command }) => command.includes("fake-claude"))
  const [agent, signal] = [yield* pick(agents), yield* pick(["SIGKILL", "SIGTERM"])]
  yield* Effect.ignore(Effect.try(() => process.kill(agent.pid, signal)))
})

const expectNoProcess = eventually(Effect.map(sandboxProcesses, (left) => expect(left).toEqual([])))

const round = Effect.fnUntraced(function* (witnesses: ReadonlyArray<Witness>) {
  if ((yield* Random.next) < 0.2) {
    const starting = yield* startEyrie(["serve", "--port", "0"], { env })
    yield* Effect.andThen(upTo(500), starting.stop("SIGKILL"))
  }
  const daemon = yield* startDaemon({ env })
  const { client } = yield* connect(daemon)
  const signal = yield* pick(["SIGKILL", "SIGKILL", "SIGKILL", "SIGTERM"] as const)
  const load = witnesses.flatMap((witness) => [
    Effect.forever(act(client, witness)),
    Effect.ignore(read(client, witness)),
  ])
  yield* Effect.raceFirst(
    Effect.all([...load, Effect.forever(killAnAgent)], { concurrency: "unbounded" }),
    Effect.andThen(upTo(1200), daemon.stop(signal)),
  )
  expect(daemon.output.stderr, `the daemon logged ${/.*ERROR.*/.exec(daemon.output.stderr)?.[0]}`).not.toMatch(/ERROR/)
  yield* expectNoProcess
}, Effect.scoped)

/** Lets all work end, and checks the log against what the clients saw and were promised. */
const audit = Effect.fnUntraced(function* (remote: Effect.Success<ReturnType<typeof connect>>, witness: Witness) {
  const { client, logOf } = remote
  const { id, seen, promised } = witness
  const log = yield* eventually(
    Effect.gen(function* () {
      yield* attempt(() => answerAll(client, witness, "allow"))
      const session = yield* Effect.promise(() => client.sessions.get(id))
      expect(session).toMatchObject({ state: "unstarted", queuedInputs: 0, pendingApprovals: 0 })
      const log = yield* logOf(id)
      const finished = [
        ...ofType(log, "run.completed").flatMap((run) => run.finishes ?? []),
        ...ofType(log, "input.withdrawn").map((input) => input.inputId),
      ]
      const accepted = ofType(log, "input.accepted").map((input) => input.inputId)
      expect(finished.toSorted(), "each input is finished once").toEqual(accepted.toSorted())
      return log
    }),
  )
  yield* read(client, witness, log.at(-1)?.seq)
  expect(brokenGuarantees(log, seen)).toEqual([])
  const kept = [
    ...ofType(log, "input.accepted").map((input) => input.inputId),
    ...ofType(log, "approval.resolved").flatMap((answer) => (answer.decision === "withdrawn" ? [] : answer.approvalId)),
  ]
  expect(Arr.difference(promised, kept), "what got a 2xx and was lost").toEqual([])
  return log
})

const trials = Arr.makeBy(Math.ceil(ROUNDS / ROUNDS_OF_A_TRIAL), (trial) => SEED + trial)

it.live.each(trials)("the guarantees hold and no process is left, with seed %i", (seed) =>
  Effect.gen(function* () {
    const { cwd } = yield* Sandbox
    const first = yield* startDaemon()
    const { client } = yield* connect(first)
    const create = Effect.promise(() => client.sessions.create({ cwd, title: "Chaos" }))
    const witnesses = (yield* Effect.replicateEffect(create, 5)).map(({ id }): Witness => ({
      id,
      seen: [],
      promised: [],
    }))
    yield* first.stop("SIGKILL")

    yield* Effect.replicateEffect(round(witnesses), ROUNDS_OF_A_TRIAL)

    const last = yield* startDaemon({ env })
    const remote = yield* connect(last)
    const logs = yield* Effect.forEach(witnesses, (witness) => audit(remote, witness), { concurrency: "unbounded" })
    expect(ofType(logs.flat(), "run.completed"), "some work was done").not.toEqual([])
    yield* last.stop("SIGTERM")
    yield* expectNoProcess
  }).pipe(Random.withSeed(seed), Effect.provide(Sandbox.layer({ claude: "fake" }))),
)
