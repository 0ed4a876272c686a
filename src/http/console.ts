/** The console's static files. They hold no data, so they need no token. */
import { fileURLToPath } from "node:url"
import { Effect, type FileSystem, type Layer, type Path } from "effect"
import { type HttpPlatform, HttpRouter, HttpServerResponse, HttpStaticServer } from "effect/http"

export const CONSOLE_PATH = "/console/"

// Two folders up is the package's root both from src/http and from a bundle in dist/cli or dist/lib.
const FOLDER = fileURLToPath(new URL("../../dist/console", import.meta.url))

/** Whatever a model or a tool wrote can neither run nor make a request. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "font-src 'self'",
  "img-src 'self' data: blob:",
  "manifest-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ")

export const isConsolePath = (path: string): boolean => path === "/" || `${path}/`.startsWith(CONSOLE_PATH)

export const ConsoleRoutes: Layer.Layer<
  never,
  never,
  HttpRouter.HttpRouter | FileSystem.FileSystem | Path.Path | HttpPlatform.HttpPlatform
> = HttpRouter.use(
  Effect.fnUntraced(function* (router) {
    const files = yield* Effect.orDie(HttpStaticServer.make({ root: FOLDER, spa: true, cacheControl: "no-cache" }))
    const page = Effect.map(Effect.orDie(files), HttpServerResponse.setHeader("content-security-policy", POLICY))
    yield* router.add("GET", "/", HttpServerResponse.redirect(CONSOLE_PATH))
    yield* router.prefixed(CONSOLE_PATH).add("GET", "/*", page)
  }),
)
