#!/usr/bin/env node
import { loadBundle } from "./load-bundle.js"

loadBundle(new URL("../dist/cli/main.cjs", import.meta.url))
