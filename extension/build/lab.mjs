// Builds the JupyterLab extension: esbuild joins the TypeScript, and Jupyter's builder links it.
import { execFileSync } from "node:child_process";
import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";

import { build } from "esbuild";

// The default ids are hashes of paths, which differ from one checkout to the next.
// So does the order of the chunk that libraries would be split into.
const STABLE_IDS = {
  optimization: { moduleIds: "natural", chunkIds: "natural", splitChunks: false },
};

/** `stage` is an empty folder from which Node finds our `node_modules`. */
export async function buildLab(root, outdir, stage) {
  await build({
    absWorkingDir: root,
    entryPoints: { index: "src/lab/index.ts" },
    outdir: stage,
    bundle: true,
    packages: "external",
    format: "esm",
    target: "es2022",
  });
  const manifest = JSON.parse(await readFile(join(root, "labextension.json"), "utf8"));
  // The manifest's dependencies are taken from the page, at any version that it allows. The
  // builder's own list would ask for the newest JupyterLab. Any other import is bundled.
  const { dependencies } = manifest;
  const core = { dependencies, jupyterlab: { singletonPackages: Object.keys(dependencies) } };
  const write = (name, text) => writeFile(join(stage, name), text);
  await write("package.json", JSON.stringify(manifest));
  await write("core.json", JSON.stringify(core));
  await write(manifest.styleModule, 'import "./index.css";');
  await write(manifest.jupyterlab.webpackConfig, `module.exports = ${JSON.stringify(STABLE_IDS)};`);
  const builder = join(root, "node_modules/@jupyter/builder/lib/build-labextension.js");
  execFileSync(process.execPath, [builder, "--core-package-file", "core.json", "."], {
    cwd: stage,
    encoding: "utf8",
    stdio: "pipe",
  });
  await rename(join(stage, manifest.jupyterlab.outputDir), outdir);
}
