export { brokenGuarantees } from "../../src/testing/conformance/guarantees.ts"
