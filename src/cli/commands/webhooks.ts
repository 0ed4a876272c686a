/** `eyrie webhooks`: URLs that hear of finished runs and requested approvals. */
import { Array, Effect } from "effect"
import { Command, Flag } from "effect/cli"
import { WebhookType } from "../../domain/webhook.ts"
import { dotted } from "../../domain/wording.ts"
import { action, done, examples } from "../command.ts"
import { call } from "../daemon/daemon.ts"
import { pick } from "../find.ts"
import { argument, json } from "../flags.ts"
import { printList } from "../listing.ts"
import { shortId } from "../terminal/format.ts"
import { printJson, stdout } from "../terminal/output.ts"
import { red } from "../terminal/style.ts"

const add = action(
  "add",
  "Add a webhook, and print its signing secret, once",
  {
    url: argument("url", "Where events are posted"),
    types: Flag.Literals("type", WebhookType.literals).pipe(
      Flag.withDescription("Which events: all of these by default (repeatable)"),
      Flag.atLeast(0),
    ),
    json,
  },
  Effect.fnUntraced(function* ({ url, types, json }) {
    const request = { url, ...(Array.isReadonlyArrayNonEmpty(types) && { types }) }
    const webhook = yield* call(({ webhooks }) => webhooks.add(request))
    if (json) return yield* printJson(webhook)
    yield* stdout.line(webhook.secret)
    yield* done(`This is the signing secret of ${shortId(webhook.id)}. It is not shown again.`)
  }),
)

const all = call(({ webhooks }) => webhooks.list())

const ls = action("ls", "List webhooks, and how their deliveries go", { json }, ({ json }) =>
  printList(all, {
    json,
    none: "No webhooks.",
    columns: {
      id: ({ id }) => shortId(id),
      types: ({ types }) => types.join(","),
      pending: ({ pending }) => `${pending}`,
      url: ({ url, error }) => dotted(url, error !== null && red(error)),
    },
  }),
)

const rm = action(
  "rm",
  "Remove a webhook, with the events that it has yet to accept",
  { webhook: argument("webhook", "A webhook's id, or its start") },
  Effect.fnUntraced(function* ({ webhook }) {
    const { id, url } = yield* pick("webhook", webhook, yield* all, ({ id }) => id)
    yield* call(({ webhooks }) => webhooks.remove(id))
    yield* done(`Removed ${url}.`)
  }),
)

export const webhooks = Command.make("webhooks").pipe(
  Command.withDescription("Have finished runs and approvals posted to a URL"),
  Command.withSubcommands([add, ls, rm]),
  examples(["eyrie webhooks add https://example.com/hook --type approval.requested", "Hear when an agent waits"]),
)
