/** A skill: a folder whose `SKILL.md` tells an agent how to do one kind of task. */
import { Schema } from "effect"

export const Skill = Schema.Struct({
  /** The folder's name, as in `[skill:name]`. */
  name: Schema.String,
  description: Schema.String,
  scope: Schema.Literals(["project", "user"]),
  /** Of its `SKILL.md`. */
  path: Schema.String,
  /** Sources that a mention of the skill switches on. */
  requiredSources: Schema.Array(Schema.String),
  /** Why the skill cannot be used. */
  error: Schema.optionalKey(Schema.String),
  /** Where it departs from the Agent Skills format, and works all the same. */
  warnings: Schema.Array(Schema.String),
}).annotate({ identifier: "Skill" })
export type Skill = typeof Skill.Type
