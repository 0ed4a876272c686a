// Loads a CommonJS bundle from bytecode that is kept beside it. Node's own compile cache holds only top-level code, so
// each function would be compiled at its first call, which is when somebody waits for it.

// An `import` of these would load all their lazy parts too.
const { accessSync, constants, existsSync, readFileSync, renameSync, rmSync, writeFileSync } =
  process.getBuiltinModule("node:fs")
const { createRequire, enableCompileCache, wrap } = process.getBuiltinModule("node:module")
const path = process.getBuiltinModule("node:path")
const { fileURLToPath } = process.getBuiltinModule("node:url")
const { Script } = process.getBuiltinModule("node:vm")

const compileWhole = (source, filename, cache) => {
  const { setFlagsFromString } = process.getBuiltinModule("node:v8")
  setFlagsFromString("--no-lazy")
  const script = new Script(source, { filename })
  setFlagsFromString("--lazy")
  const draft = `${cache}.${process.pid}`
  try {
    writeFileSync(draft, script.createCachedData(), { flush: true })
    renameSync(draft, cache)
  } catch {
    // A full disk must not keep Eyrie from starting.
    rmSync(draft, { force: true })
  }
  return script
}

const compile = (filename) => {
  const source = wrap(readFileSync(filename, "utf8"))
  // A new build replaces the whole folder, so bytecode is never older than its source.
  const cache = `${filename}.${process.arch}-${process.version}.bytecode`
  if (!existsSync(cache)) return compileWhole(source, filename, cache)
  const script = new Script(source, { filename, cachedData: readFileSync(cache) })
  // V8 refuses what was made under other flags. The next start makes it anew.
  if (script.cachedDataRejected) rmSync(cache, { force: true })
  return script
}

const modules = new Map()

const load = (filename) => {
  if (!modules.has(filename)) {
    const module = { exports: {} }
    const folder = path.dirname(filename)
    const fromOutside = createRequire(filename)
    const require = (id) => (id.startsWith(".") ? load(path.join(folder, id)) : fromOutside(id))
    modules.set(filename, module)
    compile(filename).runInThisContext()(module.exports, require, module, filename, folder)
  }
  return modules.get(filename).exports
}

export const loadBundle = (url) => {
  const entry = fileURLToPath(url)
  try {
    accessSync(path.dirname(entry), constants.W_OK)
  } catch {
    // The installation is read-only, so Node's cache has to do. Node 20 has none.
    enableCompileCache?.()
    return createRequire(url)(entry)
  }
  return load(entry)
}
