// Bundles the executor as a script, which Python evaluates in its own worker on the static site.
import { build } from "esbuild";

export async function buildExecutor(root, outdir) {
  await build({
    absWorkingDir: root,
    entryPoints: { executor: "src/gpu/executor.ts" },
    outdir,
    bundle: true,
    format: "iife",
    globalName: "exported",
    minify: true,
    target: "es2022",
    banner: { js: "/*! Built from extension/src/gpu. */" },
  });
}
