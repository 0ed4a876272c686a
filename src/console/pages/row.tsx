/** What the row of a source and the row of a connection share. */
import { type LucideIcon, Trash2 } from "lucide-react"
import type { FC, ReactNode } from "react"
import { FormButton } from "../ui/dialog.tsx"

export const Row: FC<{ icon: LucideIcon; name: string; detail: string; children: ReactNode }> = ({
  icon: Icon,
  name,
  detail,
  children,
}) => (
  <div className="row">
    <Icon />
    <div className="grow">
      <h2>{name}</h2>
      <small>{detail}</small>
    </div>
    {children}
  </div>
)

export const RemoveButton: FC<{ name: string; remove: () => Promise<void>; children: string }> = ({
  name,
  remove,
  children,
}) => (
  <FormButton icon={Trash2} title={`Remove ${name}`} verb="Remove" isDangerous onSubmit={remove}>
    <p>{children}</p>
  </FormButton>
)
