import { defineConfig } from "vite"

export default defineConfig({
  base: "/console/",
  build: {
    outDir: "../../dist/console",
    emptyOutDir: true,
    // The content security policy allows no font in a data URL.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 600,
    reportCompressedSize: false,
    // Libraries mark modules "use client", which matters only where React runs on a server.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    license: { fileName: "licenses.md" },
  },
})
