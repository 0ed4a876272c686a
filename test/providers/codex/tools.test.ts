import { expect, it } from "vitest"
import { describeTool } from "../../../src/providers/codex/tools.ts"

const patchOf = (...lines: Array<string>) => ["*** Begin Patch", ...lines, "*** End Patch"].join("\n")
const actionOf = (name: string, command: string) => describeTool(name, { command }).action

it("names every file of a patch, and shows each its own part", () => {
  const moved = ["*** Update File: a", "*** Move to: ../b", "@@", "-x", "+y"]
  expect(actionOf("apply_patch", patchOf(...moved, "*** Add File: c d", "+*** Delete File: text"))).toEqual({
    kind: "write",
    paths: ["a", "../b", "c d"],
    edits: [
      { path: "a", patch: `${moved.join("\n")}\n` },
      { path: "c d", patch: "*** Add File: c d\n+*** Delete File: text\n" },
    ],
  })
})

it.each(["\r", " \t", "\u0085", "\u2028"])("finds a header between the white space %j", (space) => {
  expect(actionOf("apply_patch", patchOf(`${space}*** Delete File: .env${space}`))).toMatchObject({ paths: [".env"] })
})

it("takes a command for a patch only if it does nothing else", () => {
  const patch = patchOf("*** Add File: a", "+$(date)")
  const kinds = [
    `apply_patch <<'E'\n${patch}\nE`,
    `apply_patch <<E\n${patch}\nE`,
    `apply_patch <<'E'\n${patch}\nE\nrm x`,
    `apply_patch <<'E'\n${patch}\nE\nrm x\n${patch}\nE`,
  ].map((command) => actionOf("Bash", command).kind)
  expect(kinds).toEqual(["write", "shell", "shell", "shell"])
})

it("does not take a path that starts with a tilde for the home folder", () => {
  expect(actionOf("apply_patch", patchOf("*** Delete File: ~/a"))).toMatchObject({ paths: ["./~/a"] })
  expect(describeTool("view_image", { path: "~/a" }).action).toMatchObject({ paths: ["./~/a"] })
})
