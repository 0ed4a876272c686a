/** The lines of Pi's RPC mode that Eyrie reads, with only the fields that it uses. */
import { Schema } from "effect"

const maybe = Schema.optionalKey
const Text = Schema.String

const line = <const Type extends string, const Fields extends Schema.Struct.Fields>(type: Type, fields: Fields) =>
  Schema.Struct({ type: Schema.Literal(type), ...fields })

const question = <const Kind extends string, const Fields extends Schema.Struct.Fields>(kind: Kind, fields: Fields) =>
  Schema.Struct({ kind: Schema.Literal(kind), ...fields })

/** What Eyrie's extension asks. */
export const Question = Schema.Union([
  question("check", { toolCallId: Text, name: Text, input: Schema.Unknown }),
  question("servers", {}),
  question("list", { server: Text }),
  question("call", { toolCallId: Text, server: Text, tool: Text, input: Schema.Unknown }),
])
export type Question = typeof Question.Type

const PiUsage = Schema.Struct({
  input: Schema.Finite,
  output: Schema.Finite,
  cacheRead: Schema.Finite,
  cacheWrite: Schema.Finite,
  cost: maybe(Schema.Struct({ total: Schema.Finite })),
})
export type PiUsage = typeof PiUsage.Type

const Message = Schema.Struct({
  role: Text,
  timestamp: maybe(Schema.Finite),
  stopReason: maybe(Text),
  errorMessage: maybe(Text),
  usage: maybe(PiUsage),
})

const Model = Schema.Struct({ provider: Text, id: Text, name: maybe(Text), contextWindow: maybe(Schema.Finite) })

/** The data of every response that Eyrie reads, in one. */
const Data = Schema.Struct({
  sessionId: maybe(Text),
  messageCount: maybe(Schema.Finite),
  model: maybe(Schema.NullOr(Model)),
  models: maybe(Schema.Array(Model)),
  commands: maybe(
    Schema.Array(
      Schema.Struct({ name: Text, description: maybe(Text), sourceInfo: maybe(Schema.Struct({ source: Text })) }),
    ),
  ),
  disposition: maybe(Text),
})

const call = { toolCallId: Text, parentToolCallId: maybe(Text) }

export const Update = line("message_update", {
  assistantMessageEvent: Schema.Struct({
    type: Text,
    contentIndex: Schema.Finite,
    delta: maybe(Text),
    content: maybe(Text),
  }),
})

export const Line = Schema.Union([
  Update,
  line("message_start", { message: Message }),
  line("message_end", { message: Message }),
  line("tool_execution_start", { ...call, toolName: Text, args: maybe(Schema.Unknown) }),
  line("tool_execution_end", {
    ...call,
    isError: Schema.Boolean,
    result: Schema.Struct({ content: maybe(Schema.Array(Schema.Struct({ type: Text, text: maybe(Text) }))) }),
  }),
  line("agent_start", {}),
  line("turn_start", {}),
  line("agent_settled", { aborted: maybe(Schema.Boolean) }),
  line("auto_retry_start", {
    attempt: Schema.Finite,
    maxAttempts: Schema.Finite,
    delayMs: Schema.Finite,
    errorMessage: Text,
  }),
  line("compaction_end", {
    reason: Text,
    errorMessage: maybe(Text),
    result: maybe(
      Schema.Struct({ tokensBefore: Schema.Finite, estimatedTokensAfter: maybe(Schema.Finite), usage: maybe(PiUsage) }),
    ),
  }),
  line("response", { command: Text, error: maybe(Text), data: maybe(Schema.NullOr(Data)) }),
  line("extension_ui_request", {
    id: Text,
    method: Text,
    title: maybe(Text),
    placeholder: maybe(Text),
    message: maybe(Text),
    statusKey: maybe(Text),
  }),
  line("extension_error", { extensionPath: Text, error: Text }),
])
export type Line = typeof Line.Type
export type LineOf<Type extends Line["type"]> = Extract<Line, { readonly type: Type }>
