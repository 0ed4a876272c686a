import { expect, it } from "@effect/vitest"
import { Schema } from "effect"
import { CreateSession } from "../../src/domain/session.ts"
import { TaskPatch } from "../../src/domain/task.ts"
import { CreateToken } from "../../src/domain/token.ts"

it.each<[string, Schema.Decoder<unknown>, (text: string) => object]>([
  ["a session's key", CreateSession, (key) => ({ cwd: "/", key })],
  ["a task's title", TaskPatch, (title) => ({ title })],
  ["a task's details", TaskPatch, (details) => ({ details })],
  ["a token's name", CreateToken, (name) => ({ name, scopes: ["read"] })],
  ["a token's folder", CreateToken, (folder) => ({ name: "ci", scopes: ["read"], folder })],
])("refuses a NUL in %s, where a column would cut it short", (_, schema, request) => {
  const decode = Schema.decodeUnknownSync(schema)
  expect(decode(request("/a\nb"))).toEqual(request("/a\nb"))
  expect(() => decode(request("/a\0b"))).toThrow("text without a NUL character")
})
