/** What stands in for content that is missing, on its way, or refused. */
import type { UseQueryResult } from "@tanstack/react-query"
import { CircleAlert, LoaderCircle, type LucideIcon } from "lucide-react"
import { Component, type FC, type ReactNode } from "react"

export const Spinner: FC = () => <LoaderCircle className="spin" />

export const Loading: FC<{ label?: string }> = ({ label = "Loading…" }) => (
  <p className="loading" role="status">
    <Spinner /> {label}
  </p>
)

export const Empty: FC<{ icon: LucideIcon; title: string; children?: ReactNode }> = ({
  icon: Icon,
  title,
  children,
}) => (
  <div className="empty">
    <Icon />
    <h2>{title}</h2>
    {children && <p>{children}</p>}
  </div>
)

export const Problem: FC<{ error: { readonly message: string } | null | undefined }> = ({ error }) =>
  error && (
    <p className="problem" role="alert">
      <CircleAlert /> <span>{error.message}</span>
    </p>
  )

/** What was read last stays in view while the daemon is away. */
export const Loaded = <Data,>(props: {
  query: Pick<UseQueryResult<Data>, "data" | "error">
  children: (data: Data) => ReactNode
}): ReactNode => {
  const { data, error } = props.query
  if (data !== undefined) return props.children(data)
  return error ? <Problem error={error} /> : <Loading />
}

/** Shows the text as it is, if its children cannot make sense of it. */
export class OrPlain extends Component<{ text: string; children: ReactNode }> {
  override state = { hasFailed: false }

  static getDerivedStateFromError(): object {
    return { hasFailed: true }
  }

  override render(): ReactNode {
    return this.state.hasFailed ? <pre className="plain">{this.props.text}</pre> : this.props.children
  }
}
