/** The way to every page and session. On a narrow screen it slides in over the page. */
import { Cable, ChartColumn, Inbox, type LucideIcon, Plug, SquarePen, SunMoon } from "lucide-react"
import { type FC, type ReactNode, useEffect, useLayoutEffect, useRef } from "react"
import { Link, useLocation } from "wouter"
import { useApprovals } from "../data/queries.ts"
import logo from "../logo.svg"
import { IconButton } from "../ui/controls.tsx"
import { useStored } from "../ui/hooks.ts"
import { SIDEBAR } from "../ui/page.tsx"
import { SessionList } from "./session-list.tsx"
import { Shortcuts } from "./shortcuts.tsx"

const Place: FC<{ to: string; icon: LucideIcon; children: ReactNode }> = ({ to, icon: Icon, children }) => (
  <Link to={to} className="place" aria-current={useLocation()[0] === to && "page"}>
    <Icon /> {children}
  </Link>
)

const ThemeButton = () => {
  const [theme, setTheme] = useStored(localStorage, "theme")
  useLayoutEffect(() => {
    document.documentElement.dataset["theme"] = theme
  }, [theme])
  const other = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark")
  return <IconButton icon={SunMoon} label="Switch light and dark" onClick={() => setTheme(theme ? "" : other())} />
}

export const Sidebar: FC = () => {
  const waiting = useApprovals().data?.length ?? 0
  const [location] = useLocation()
  const sidebar = useRef<HTMLElement>(null)
  useEffect(() => sidebar.current?.hidePopover(), [location])
  return (
    <nav id={SIDEBAR} ref={sidebar} className="sidebar" popover="auto" aria-label="Eyrie">
      <div className="brand">
        <img src={logo} alt="" /> <b className="grow">Eyrie</b>
        <Shortcuts />
        <ThemeButton />
      </div>
      <Place to="/new" icon={SquarePen}>
        New session <kbd aria-hidden>N</kbd>
      </Place>
      <Place to="/inbox" icon={Inbox}>
        Inbox {waiting > 0 ? <span className="count">{waiting}</span> : <kbd aria-hidden>I</kbd>}
      </Place>
      <SessionList />
      <Place to="/spend" icon={ChartColumn}>
        Spend
      </Place>
      <Place to="/sources" icon={Plug}>
        Sources
      </Place>
      <Place to="/connections" icon={Cable}>
        Connections
      </Place>
    </nav>
  )
}
