#!/usr/bin/env node
// The fake Claude CLI of `eyrie/testing`.
await import("../dist/fake-claude/main.js")
