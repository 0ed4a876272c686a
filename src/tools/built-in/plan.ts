/** A plan for the user to approve. The policy asks about every plan, so the handler runs only for an approved one. */
import { Effect, Schema } from "effect"
import { defineTool } from "../tool.ts"

export const submitPlan = defineTool({
  name: "submit_plan",
  description: "Show the user a plan in Markdown, and wait for their answer.",
  input: Schema.Struct({ plan: Schema.NonEmptyString }),
  action: ({ plan }) => ({ kind: "plan", markdown: plan }),
  // The user may have edited it.
  run: ({ plan }) => Effect.succeed(`The user approved the plan, in this form:\n\n${plan}`),
})
