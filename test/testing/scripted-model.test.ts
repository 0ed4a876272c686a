import { afterAll, expect, it } from "vitest"
import { script, startScriptedModel } from "../../src/testing/index.ts"

const model = await startScriptedModel()
afterAll(model.close)

const user = (...texts: Array<string>) => ({ role: "user", content: texts.map((text) => ({ type: "text", text })) })
const context = `<system-reminder>You were asked: ${script([{ text: "quoted" }])}</system-reminder>`
const reply = { role: "assistant", content: "..." }
const toolResult = { role: "user", content: [{ type: "tool_result", content: "ok" }] }

const post = (messages: Array<object>, more = {}, url = model.url) =>
  fetch(`${url}/v1/messages?beta=true`, { method: "POST", body: JSON.stringify({ model: "m", messages, ...more }) })

const answer = async (...request: Parameters<typeof post>) => {
  const response = await post(...request)
  const body = (await response.json()) as { content: unknown; error: { message: string } }
  return response.ok ? body.content : `${response.status} ${body.error.message}`
}

const text = (value: string) => [{ type: "text", text: value }]

it("gives one step for each reply of the turn, and then says done", async () => {
  const steps = script([
    { tool: "Bash", id: "t", input: { command: 'echo "]"' } },
    { text: "ab", repeat: 2 },
  ])
  const prompt = user(context, `Please ${steps} [sic]`, context)
  expect(await answer([prompt])).toEqual([{ type: "tool_use", id: "t", name: "Bash", input: { command: 'echo "]"' } }])
  expect(await answer([prompt, reply, toolResult])).toEqual(text("abab"))
  expect(await answer([prompt, reply, toolResult, reply, toolResult])).toEqual(text("done"))
})

it("echoes what the person typed when there is no script, and logs the request", async () => {
  const tools = [{ name: "Read" }]
  expect(await answer([user("hello", context)], { tools })).toEqual(text("ok: hello"))
  expect(model.requests.at(-1)).toMatchObject({ path: "/v1/messages", tools: ["Read"], body: { model: "m" } })
})

it("takes the steps for unscripted prompts from an option", async () => {
  const own = await startScriptedModel({ unscripted: ({ prompt }) => [{ text: "first" }, { text: prompt }] })
  expect(await answer([user("hi"), reply, toolResult], {}, own.url)).toEqual(text("hi"))
  await own.close()
})

it("fails as many requests as a fault says, and then goes on", async () => {
  const prompt = user(script([{ status: 529, times: 2 }, { text: "at last" }]))
  const answers = [await answer([prompt]), await answer([prompt]), await answer([prompt])]
  expect(answers).toEqual(["529 Overloaded", "529 Overloaded", text("at last")])
})

it("takes new text behind a script that failed for a new turn", async () => {
  const failing = script([{ status: 401 }])
  expect(await answer([user(failing)])).toBe("401 invalid x-api-key")
  expect(await answer([user(failing, "again")])).toEqual(text("ok: again"))
})

it("names a misspelt key of a step", async () => {
  expect(await answer([user('@mock [{"txet":"hi"}]')])).toMatch(/^400 .*txet/s)
})

it("streams whole code points, and drops the connection where a step says", async () => {
  const response = await post([user(script([{ text: "🦅🦅🦅", chunks: 3, cutAfter: 2 }]))], { stream: true })
  let received = ""
  const sink = new WritableStream<string>({ write: (chunk) => void (received += chunk) })
  await expect(response.body?.pipeThrough(new TextDecoderStream()).pipeTo(sink)).rejects.toThrow("terminated")
  expect(received.match(/"text_delta","text":".*?"/g)).toEqual(Array(2).fill('"text_delta","text":"🦅"'))
})
