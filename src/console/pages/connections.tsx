/** The credentials with which agents reach their models. A secret is sent once, and never shown again. */
import { Cable, KeyRound } from "lucide-react"
import { type FC, useState } from "react"
import type { Connection, StoredCredential } from "../../domain/connection.ts"
import { dotted } from "../../domain/wording.ts"
import { eyrie } from "../data/client.ts"
import { useAction, useConnections } from "../data/queries.ts"
import { ChoiceField, Field } from "../ui/controls.tsx"
import { FormButton } from "../ui/dialog.tsx"
import { filled, textOf } from "../ui/form-data.ts"
import { Page } from "../ui/page.tsx"
import { Loaded, Problem, Spinner } from "../ui/states.tsx"
import { RemoveButton, Row } from "./row.tsx"

type Kind = Connection["kind"]

const KINDS: Readonly<Record<Kind, string>> = {
  "api-key": "API key",
  oauth: "Subscription token",
  gateway: "Gateway",
  login: "The agent's own login",
  bedrock: "Amazon Bedrock",
  vertex: "Google Vertex AI",
}

const LABELS = {
  apiKey: "API key",
  token: "Token",
  baseUrl: "Base URL",
  configDir: "Configuration folder",
  region: "Region",
  profile: "AWS profile",
  project: "Project",
  credentialsFile: "Credentials file",
}
type Name = keyof typeof LABELS

const FIELDS: Readonly<Record<Kind, { readonly required: Array<Name>; readonly optional: Array<Name> }>> = {
  "api-key": { required: ["apiKey"], optional: ["baseUrl"] },
  oauth: { required: ["token"], optional: ["baseUrl"] },
  gateway: { required: ["baseUrl", "token"], optional: [] },
  login: { required: [], optional: ["configDir"] },
  bedrock: { required: ["region"], optional: ["apiKey", "profile", "baseUrl"] },
  vertex: { required: ["region", "project"], optional: ["credentialsFile", "baseUrl"] },
}

/** The daemon checks it, and says what is wrong. */
const credentialOf = (form: FormData) =>
  filled(form, ["kind", ...Object.keys(LABELS)]) as typeof StoredCredential.Encoded

const CredentialFields: FC<{ current?: Connection }> = ({ current }) => {
  const [kind, setKind] = useState(current?.kind ?? "api-key")
  const { required, optional } = FIELDS[kind]
  return (
    <>
      <ChoiceField
        name="kind"
        label="Kind"
        options={KINDS}
        value={kind}
        onChange={({ target }) => setKind(target.value as Kind)}
      />
      {[...required, ...optional].map((name) => (
        <Field
          key={name}
          name={name}
          label={LABELS[name]}
          {...(required.includes(name) ? { required: true } : { placeholder: "Optional" })}
          {...(name === "apiKey" || name === "token" ? { type: "password" } : { defaultValue: current?.[name] })}
        />
      ))}
    </>
  )
}

const ConnectionRow: FC<{ name: string; detail: string; stored?: Connection }> = ({ name, detail, stored }) => {
  const test = useAction(() => eyrie.connections.test(name))
  const replace = (form: FormData) => eyrie.connections.replace(name, credentialOf(form)).then(test.reset)
  return (
    <li>
      <Row icon={Cable} name={name} detail={detail}>
        {test.data?.ok && <span className="tag success">Works · {Math.round(test.data.durationMs)} ms</span>}
        <button onClick={() => test.mutate()}>{test.isPending && <Spinner />} Test</button>
        {stored && (
          <>
            <FormButton icon={KeyRound} title={`Change ${name}`} verb="Save" onSubmit={replace}>
              <CredentialFields current={stored} />
            </FormButton>
            <RemoveButton name={name} remove={() => eyrie.connections.remove(name)}>
              This erases its credential.
            </RemoveButton>
          </>
        )}
      </Row>
      <Problem error={test.error ?? test.data?.error} />
    </li>
  )
}

const add = (form: FormData) => eyrie.connections.add({ ...credentialOf(form), name: textOf(form, "name") })

export const Connections: FC = () => (
  <Page
    title="Connections"
    actions={
      <FormButton title="Add connection" verb="Add" onSubmit={add}>
        <Field name="name" label="Name" placeholder="work" required />
        <CredentialFields />
      </FormButton>
    }
  >
    <p className="muted">A connection is how an agent reaches its model. Secrets are stored encrypted.</p>
    <Loaded query={useConnections()}>
      {(connections) => (
        <ul className="list framed">
          <ConnectionRow name="default" detail="Whatever the daemon's environment gives" />
          {connections.map((stored) => (
            <ConnectionRow
              key={stored.name}
              name={stored.name}
              detail={dotted(KINDS[stored.kind], stored.region, stored.project, stored.baseUrl)}
              stored={stored}
            />
          ))}
        </ul>
      )}
    </Loaded>
  </Page>
)
