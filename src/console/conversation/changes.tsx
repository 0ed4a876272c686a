/** The files that a run changed, each of which opens to its diff. */
import { useQuery } from "@tanstack/react-query"
import { parsePatch } from "diff"
import { ChevronRight } from "lucide-react"
import { type FC, use, useState } from "react"
import type { FileChange } from "../../domain/events.ts"
import { plural } from "../../domain/wording.ts"
import { eyrie } from "../data/client.ts"
import { Fold } from "../ui/controls.tsx"
import { FormButton } from "../ui/dialog.tsx"
import { FileDiff, pathOf } from "../ui/diff.tsx"
import { Loaded } from "../ui/states.tsx"
import { SessionContext } from "./context.ts"

const FILES_AT_A_TIME = 20

const ChangedFile: FC<{ runId: string; path: string }> = ({ runId, path }) => {
  const { id } = use(SessionContext)
  const query = useQuery({
    queryKey: ["diff", id, runId],
    queryFn: async () => parsePatch(await (await eyrie.sessions.diff(id, runId)).text()),
    staleTime: "static",
  })
  return (
    <Loaded query={query}>
      {(files) => files.filter((file) => pathOf(file) === path).map((file, at) => <FileDiff key={at} file={file} />)}
    </Loaded>
  )
}

const Counts: FC<{ files: ReadonlyArray<FileChange> }> = ({ files }) => (
  <span className="counts">
    <ins>+{files.reduce((sum, file) => sum + file.additions, 0)}</ins>
    <del>−{files.reduce((sum, file) => sum + file.deletions, 0)}</del>
  </span>
)

export const Changes: FC<{ runId: string; files: ReadonlyArray<FileChange> }> = ({ runId, files }) => {
  const { id } = use(SessionContext)
  const [shown, setShown] = useState(FILES_AT_A_TIME)
  const [isReverted, setReverted] = useState(false)
  const revert = () => eyrie.sessions.revert(id, runId).then(() => setReverted(true))
  return (
    <div className="changes framed">
      <div className="row">
        <b>Changed {plural(files.length, "file")}</b> <Counts files={files} />
        <span className="end" />
        {isReverted ? (
          <span className="tag">Reverted</span>
        ) : (
          <FormButton title="Revert" verb="Revert the files" isDangerous onSubmit={revert}>
            <p>This puts {plural(files.length, "file")} back as before this run. The agent is not told.</p>
          </FormButton>
        )}
      </div>
      {files.slice(0, shown).map((file) => (
        <Fold
          key={file.path}
          summary={
            <>
              <ChevronRight className="chevron" />
              <code className="clip">{file.previousPath ? `${file.previousPath} → ${file.path}` : file.path}</code>
              <small className="grow">{file.status !== "modified" && file.status}</small>
              <Counts files={[file]} />
            </>
          }
        >
          <ChangedFile runId={runId} path={file.path} />
        </Fold>
      ))}
      {files.length > shown && (
        <button className="summary" onClick={() => setShown(shown * 5)}>
          Show more
        </button>
      )}
    </div>
  )
}
