/** `eyrie/testing`: run real agents against a scripted model, or a fake agent that misbehaves on demand. */
export type { ProviderUnderTest, World } from "./conformance/subject.ts"
export { type ConformanceSuite, conformanceSuite } from "./conformance/suite.ts"
export { type EnvironmentOptions, scriptedEnvironment } from "./environment.ts"
export { fakeClaudePath, fakeScript, fakeStartup, resumeNotFound } from "./fake-claude/script.ts"
export type { FakeReport, FakeStep } from "./fake-claude/step.ts"
export {
  type ModelRequest,
  type ScriptedModel,
  scriptedModel,
  type ScriptedModelOptions,
  startScriptedModel,
} from "./model/server.ts"
export { script, type Step } from "./model/step.ts"
