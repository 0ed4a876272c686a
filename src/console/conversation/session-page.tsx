import { MessageSquare, SearchX } from "lucide-react"
import { type FC, memo, useMemo, useState } from "react"
import { EyrieError, type Session } from "../../client/index.ts"
import { ApprovalCard } from "../approvals/card.tsx"
import { Composer } from "../composer/composer.tsx"
import { Settings } from "../composer/settings.tsx"
import { eyrie } from "../data/client.ts"
import { useTimeline } from "../data/live.ts"
import { useApprovals, useSession } from "../data/queries.ts"
import { MAIN_THREAD } from "../data/timeline.ts"
import { Page } from "../ui/page.tsx"
import { Empty, Loaded, Loading, Problem } from "../ui/states.tsx"
import { Activity } from "./activity.tsx"
import { SessionContext, TimelineContext } from "./context.ts"
import { SessionHeader } from "./session-header.tsx"
import { Transcript } from "./transcript.tsx"

const Reply: FC<{ session: Session; isRunning: boolean }> = memo(({ session, isRunning }) => {
  const { id } = session
  const approvals = useApprovals().data?.filter(({ sessionId }) => sessionId === id) ?? []
  return (
    <>
      <div className="asking">
        {session.warnings.map((warning) => (
          <Problem key={warning.code} error={warning} />
        ))}
        {approvals.map((approval) => (
          <ApprovalCard key={approval.approvalId} approval={approval} />
        ))}
      </div>
      <Composer
        sessionId={id}
        onSend={async (request, idempotencyKey) => {
          // Somebody is here now, though a script may have made the session.
          if (session.unattended) await eyrie.sessions.update(id, { unattended: false })
          return eyrie.sessions.submit(id, request, { idempotencyKey })
        }}
        onStop={isRunning || approvals.length > 0 ? () => eyrie.sessions.interrupt(id) : undefined}
      >
        <Settings session={session} />
      </Composer>
    </>
  )
})

const Conversation: FC<{ session: Session }> = ({ session }) => {
  const { id, cwd } = session
  const timeline = useTimeline(id)
  const [backlog] = useState(session.lastSeq)
  const place = useMemo(() => ({ id, cwd }), [id, cwd])
  const entries = timeline.threads.get(MAIN_THREAD)
  const isLoaded = timeline.seq >= backlog
  return (
    <SessionContext value={place}>
      <SessionHeader session={session} />
      <TimelineContext value={timeline}>
        {!isLoaded ? (
          <Loading label={`Loading… ${Math.floor((100 * timeline.seq) / backlog)}%`} />
        ) : entries ? (
          <Transcript entries={entries} />
        ) : (
          <Empty icon={MessageSquare} title="Nothing here yet">
            Tell the agent what to do in <code>{cwd}</code>.
          </Empty>
        )}
      </TimelineContext>
      <div className="dock column">
        {isLoaded && <Activity timeline={timeline} isBlocked={session.pendingApprovals > 0} />}
        <Reply session={session} isRunning={isLoaded && timeline.run !== undefined} />
      </div>
    </SessionContext>
  )
}

export const SessionPage: FC<{ id: string }> = ({ id }) => {
  const query = useSession(id)
  if (query.error instanceof EyrieError && query.error.status === 404) {
    return (
      <Page title="Not found">
        <Empty icon={SearchX} title="There is no such session">
          It may have been deleted.
        </Empty>
      </Page>
    )
  }
  return <Loaded query={query}>{(session) => <Conversation session={session} />}</Loaded>
}
