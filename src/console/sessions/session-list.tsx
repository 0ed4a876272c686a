import { Search } from "lucide-react"
import { type FC, useState } from "react"
import { Link, useLocation } from "wouter"
import type { Session } from "../../domain/session.ts"
import { dotted } from "../../domain/wording.ts"
import { useSessions } from "../data/queries.ts"
import { age, projectOf, spent, titleOf } from "../format.ts"
import { useNow } from "../ui/hooks.ts"
import { Loaded, Spinner } from "../ui/states.tsx"

const State: FC<{ session: Session; now: number }> = ({ session, now }) => {
  if (session.pendingApprovals > 0) return <span className="tag warning">Needs you</span>
  if (session.state !== "running" && session.state !== "interrupting") {
    if (session.lastOutcome === "failed") return <span className="tag error">Failed</span>
    return <small>{age(session.updatedAt, now)}</small>
  }
  return (
    <span className="tag accent">
      <Spinner /> {session.state === "running" ? "Working" : "Stopping"}
    </span>
  )
}

export const SessionList: FC = () => {
  const [location] = useLocation()
  const [words, setWords] = useState("")
  const [label, setLabel] = useState("")
  const now = useNow(30_000)
  const q = words.trim()
  const query = useSessions({ ...(q && { q }), ...(label && { label }) })
  const labels = new Set([...(label ? [label] : []), ...(query.data ?? []).flatMap((session) => session.labels)])
  return (
    <>
      <label className="search">
        <Search />
        <input
          type="search"
          aria-label="Search sessions"
          placeholder="Search sessions"
          value={words}
          onChange={({ target }) => setWords(target.value)}
          onKeyDown={({ key, currentTarget }) => {
            if (key === "Enter") document.querySelector<HTMLElement>("a.session")?.click()
            if (key === "Escape") currentTarget.blur()
          }}
        />
        <kbd aria-hidden>/</kbd>
      </label>
      <div className="labels">
        {[...labels].toSorted().map((name) => (
          <button key={name} aria-pressed={name === label} onClick={() => setLabel(name === label ? "" : name)}>
            {name}
          </button>
        ))}
      </div>
      <div className="sessions">
        <Loaded query={query}>
          {(sessions) =>
            sessions.map((session) => (
              <Link
                key={session.id}
                to={`/sessions/${session.id}`}
                className="session"
                aria-current={location === `/sessions/${session.id}` && "page"}
              >
                <span className="title clip">{titleOf(session)}</span>
                <small className="clip">
                  {dotted(projectOf(session), session.provider, spent(session.usage), session.status)}
                </small>
                <State session={session} now={now} />
              </Link>
            ))
          }
        </Loaded>
        {query.data?.length === 0 && <p className="note">{q || label ? "No session matches." : "No sessions yet."}</p>}
        {query.hasNextPage && <button onClick={() => void query.fetchNextPage()}>Show older</button>}
      </div>
    </>
  )
}
