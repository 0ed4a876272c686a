import { Menu } from "lucide-react"
import type { FC, ReactNode } from "react"

/** On a narrow screen, the sidebar is a popover with this id. */
export const SIDEBAR = "sidebar"

export const Header: FC<{ title: string; children?: ReactNode }> = ({ title, children }) => (
  <header className="header">
    <button className="icon narrow-only" aria-label="Menu" popoverTarget={SIDEBAR}>
      <Menu />
    </button>
    <h1 className="clip">{title}</h1>
    {children}
  </header>
)

export const Page: FC<{ title: string; actions?: ReactNode; children: ReactNode }> = ({ title, actions, children }) => (
  <>
    <Header title={title}>
      <div className="row end">{actions}</div>
    </Header>
    <div className="page">
      <div className="column stack">{children}</div>
    </div>
  </>
)
