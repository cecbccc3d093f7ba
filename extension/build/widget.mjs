// Bundles the widgets, which anywidget loads with or without the JupyterLab extension.
import { readFile } from "node:fs/promises";
import { join } from "node:path";

import { build } from "esbuild";

const OPTIONS = { bundle: true, format: "esm", minify: true, target: "es2022" };

/** One script, with Preact and a style sheet in it. */
async function buildView(root, outdir, entryPoints, sheet) {
  const licence = await readFile(join(root, "node_modules/preact/LICENSE"), "utf8");
  const common = { ...OPTIONS, absWorkingDir: root, outdir };
  const styles = await build({ ...common, entryPoints: [sheet], write: false });
  await build({
    ...common,
    entryPoints,
    define: { STYLES: JSON.stringify(styles.outputFiles[0].text) },
    banner: { js: `/*! Built from extension/src. Includes Preact:\n${licence.trim()}\n*/` },
  });
}

export async function buildWidget(root, outdir) {
  const entryPoints = { loader: "src/loader.ts" };
  await build({ ...OPTIONS, absWorkingDir: root, outdir, entryPoints });
  await buildView(root, outdir, { widget: "src/index.tsx" }, "src/styles/all.css");
}

export async function buildAnimation(root, outdir) {
  const entryPoints = { animation: "src/animation/index.tsx" };
  await buildView(root, outdir, entryPoints, "src/animation/style.css");
}

/** The script of an exported page, which has no Preact. */
export async function buildExport(root, outdir) {
  const common = { ...OPTIONS, absWorkingDir: root, outdir };
  const styles = await build({ ...common, entryPoints: ["src/export/style.css"], write: false });
  await build({
    ...common,
    entryPoints: { page: "src/export/index.ts" },
    format: "iife",
    define: { STYLES: JSON.stringify(styles.outputFiles[0].text) },
    banner: { js: "/*! Built from extension/src/export. */" },
  });
}
