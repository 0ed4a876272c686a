import type {
  ImportRequest,
  ImportResult,
  SignIn,
  Source,
  SourceCredential,
  SourceDefinition,
} from "../domain/source.ts"
import { route, type Transport } from "./transport.ts"

export interface SourcesClient {
  add(definition: SourceDefinition): Promise<Source>
  list(): Promise<ReadonlyArray<Source>>
  import(request: ImportRequest): Promise<ImportResult>
  get(name: string): Promise<Source>
  replace(name: string, definition: SourceDefinition): Promise<Source>
  remove(name: string): Promise<void>
  /** Reaches the source now. The outcome is in its `state` and `error`. */
  test(name: string): Promise<Source>
  setCredential(name: string, values: SourceCredential): Promise<Source>
  /** Gives the page at which a person signs in. The source's `signedInAt` changes once they have. */
  startSignIn(name: string): Promise<SignIn>
}

export const sourcesClient = ({ json, items }: Transport): SourcesClient => ({
  add: (body) => json("POST", "/v1/sources", { body }),
  list: () => items("/v1/sources"),
  import: (body) => json("POST", "/v1/sources/import", { body }),
  get: (name) => json("GET", route`/v1/sources/${name}`),
  replace: (name, body) => json("PUT", route`/v1/sources/${name}`, { body }),
  remove: (name) => json("DELETE", route`/v1/sources/${name}`),
  test: (name) => json("POST", route`/v1/sources/${name}/test`),
  setCredential: (name, body) => json("PUT", route`/v1/sources/${name}/credential`, { body }),
  startSignIn: (name) => json("POST", route`/v1/sources/${name}/login`),
})
