/** One approval, in the inbox or above its session's composer. With the focus on it, Y allows and D denies. */
import { CircleHelp, KeyRound, ListChecks, ShieldAlert, Wallet } from "lucide-react"
import { type FC, type ReactNode, useLayoutEffect, useRef } from "react"
import type { Answer, Approval } from "../../domain/approval.ts"
import { eyrie } from "../data/client.ts"
import { useAction } from "../data/queries.ts"
import { Choice } from "../ui/controls.tsx"
import { shortcutOf } from "../ui/hooks.ts"
import { Problem } from "../ui/states.tsx"
import { answerOf } from "./answer.ts"
import { Fields, Preview } from "./details.tsx"

const KINDS = {
  tool: { Icon: ShieldAlert, yes: "Allow", no: "Deny" },
  question: { Icon: CircleHelp, yes: "Answer", no: "Decline" },
  plan: { Icon: ListChecks, yes: "Approve", no: "Reject" },
  credential: { Icon: KeyRound, yes: "Continue", no: "Decline" },
  budget: { Icon: Wallet, yes: "Raise", no: "Stop" },
}

const REMEMBER = { "": "Just this once", session: "For this session", workspace: "For this folder" }

/** The summary of a command or a question repeats what the card shows in full. */
const headingOf = ({ kind, previewFormat, summary }: Approval) => {
  if (kind === "question") return "The agent asks"
  return previewFormat === "shell" ? "Run a command" : summary
}

const passFocus = (card: HTMLElement) => {
  const next = card.nextElementSibling ?? card.previousElementSibling
  if (next instanceof HTMLElement && card.matches(":focus-within")) next.focus()
}

export const ApprovalCard: FC<{ approval: Approval; children?: ReactNode }> = ({ approval, children }) => {
  const { Icon, yes, no } = KINDS[approval.kind]
  const { kind, rules = [], reason } = approval
  const form = useRef<HTMLFormElement>(null)
  const isAnswering = useRef(false)
  const answer = useAction(async (decision: Answer["decision"]) => {
    const card = form.current!
    isAnswering.current = true
    await eyrie.approvals.answer(approval.approvalId, answerOf(approval, decision, new FormData(card))).finally(() => {
      isAnswering.current = false
    })
    passFocus(card)
  })
  // The card may go before the reply comes. If another person answered it, a key meant for it must not reach the next.
  useLayoutEffect(() => {
    const card = form.current!
    return () => {
      if (isAnswering.current) passFocus(card)
    }
  }, [])
  const decide = (decision: Answer["decision"]) => answer.isPending || answer.mutate(decision)
  return (
    <form
      ref={form}
      className="approval"
      aria-label={approval.summary}
      tabIndex={-1}
      data-stop
      onSubmit={(event) => {
        event.preventDefault()
        decide("allow")
      }}
      onKeyDown={({ nativeEvent }) => {
        // A key that is held down must not answer the next card too.
        const key = nativeEvent.repeat ? "" : shortcutOf(nativeEvent)
        if (key === "y" || key === "d") decide(key === "y" ? "allow" : "deny")
        if (nativeEvent.key === "Escape") form.current?.focus()
      }}
    >
      <div className="row">
        <Icon /> <h2 className="grow">{headingOf(approval)}</h2> {children}
      </div>
      <div className="details" tabIndex={0}>
        <Preview approval={approval} />
        <Fields approval={approval} />
      </div>
      {kind === "tool" && (
        <small>
          {reason}{" "}
          {rules.length > 0 && <span className="grants">This also allows {rules.join(", ")} from now on.</span>}
        </small>
      )}
      <Problem error={answer.error} />
      <div className="row verdict">
        {(kind === "tool" || kind === "plan") && (
          <input
            name="message"
            className="grow"
            aria-label="Why not"
            placeholder="Or say what to do instead…"
            autoComplete="off"
            onKeyDown={(event) => {
              if (event.key !== "Enter" || event.nativeEvent.isComposing) return
              event.preventDefault()
              decide("deny")
            }}
          />
        )}
        {rules.length > 0 && <Choice name="remember" label="Remember" options={REMEMBER} />}
        <button type="button" onClick={() => decide("deny")}>
          {no} <kbd aria-hidden>D</kbd>
        </button>
        <button className="primary">
          {yes} <kbd aria-hidden>Y</kbd>
        </button>
      </div>
    </form>
  )
}
