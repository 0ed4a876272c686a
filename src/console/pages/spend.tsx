/** What agents cost, by day and by session. Choosing a session shows its part of each day. */
import { keepPreviousData, useQuery } from "@tanstack/react-query"
import { ArrowUpRight, ChartColumn } from "lucide-react"
import { type FC, useState } from "react"
import { Link } from "wouter"
import { eyrie } from "../data/client.ts"
import { LIVE } from "../data/queries.ts"
import { dollars, inAndOut, titleOf, tokens } from "../format.ts"
import { Choice } from "../ui/controls.tsx"
import { Page } from "../ui/page.tsx"
import { Empty, Loaded } from "../ui/states.tsx"

type Days = Awaited<ReturnType<typeof eyrie.usage>>["days"]

const PERIODS = { 7: "Last 7 days", 30: "Last 30 days", 90: "Last 90 days" }
const { timeZone } = Intl.DateTimeFormat().resolvedOptions()

const useSpend = (days: number, sessionId?: string) =>
  useQuery({
    queryKey: [LIVE, "spend", days, sessionId],
    queryFn: () => eyrie.usage({ days, timeZone, ...(sessionId && { sessionId }) }),
    placeholderData: keepPreviousData,
  })

const dayName = (day = "") => new Date(`${day}T12:00`).toLocaleDateString("en-US", { month: "short", day: "numeric" })

const percent = (part: number, whole: number) => `${whole > 0 ? (100 * part) / whole : 0}%`

const Chart: FC<{ days: Days; chosen: Days }> = ({ days, chosen }) => {
  const most = Math.max(...days.map(({ usage }) => usage.costUsd))
  return (
    <figure className="chart">
      <small>{dollars(most)}</small>
      <div className="bars">
        {days.map(({ day, usage }, index) => {
          const part = chosen[index]?.usage.costUsd ?? 0
          const label = `${dayName(day)}: ${dollars(part)}`
          return (
            <div key={day} role="img" aria-label={label} title={label}>
              <i style={{ height: percent(usage.costUsd, most) }} />
              <i style={{ height: percent(part, most) }} />
            </div>
          )
        })}
      </div>
      <div className="row">
        <small className="grow">{dayName(days[0]?.day)}</small> <small>{dayName(days.at(-1)?.day)}</small>
      </div>
    </figure>
  )
}

export const Spend: FC = () => {
  const [period, setPeriod] = useState(30)
  const [chosenId, setChosenId] = useState<string>()
  const chosen = useSpend(period, chosenId).data
  return (
    <Page
      title="Spend"
      actions={
        <Choice
          label="Period"
          options={PERIODS}
          value={period}
          onChange={({ target }) => setPeriod(Number(target.value))}
        />
      }
    >
      <Loaded query={useSpend(period)}>
        {({ total, days, sessions }) =>
          sessions.length === 0 ? (
            <Empty icon={ChartColumn} title="Nothing spent in this period" />
          ) : (
            <>
              <div>
                <p className="total">{dollars(total.costUsd)}</p>
                <p className="muted">{inAndOut(total)}</p>
              </div>
              <Chart days={days} chosen={chosen?.days ?? days} />
              <div className="framed">
                {sessions.map(({ sessionId, title, usage }) => (
                  <div key={sessionId} className="spender">
                    <button
                      className="summary"
                      aria-pressed={sessionId === chosenId}
                      onClick={() => setChosenId(sessionId === chosenId ? undefined : sessionId)}
                    >
                      <span className="clip grow">{titleOf({ title })}</span>
                      <span className="share wide-only">
                        <i style={{ width: percent(usage.costUsd, total.costUsd) }} />
                      </span>
                      <small className="amount tokens" title={inAndOut(usage)}>
                        {tokens(usage)}
                      </small>
                      <span className="amount">{usage.costUsd > 0 ? dollars(usage.costUsd) : "–"}</span>
                    </button>
                    <Link
                      className="button icon"
                      to={`/sessions/${sessionId}`}
                      aria-label={`Open ${titleOf({ title })}`}
                    >
                      <ArrowUpRight />
                    </Link>
                  </div>
                ))}
              </div>
            </>
          )
        }
      </Loaded>
    </Page>
  )
}
