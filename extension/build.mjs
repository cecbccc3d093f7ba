// Bundles the widget into the Python package. With --check, only compares.
import { readFile, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const licence = await readFile(new URL("node_modules/preact/LICENSE", import.meta.url), "utf8");
const common = {
  absWorkingDir: here,
  outdir: "../playground/views/static",
  bundle: true,
  format: "esm",
  minify: true,
  target: "es2022",
  write: false,
};
const results = await Promise.all([
  build({ ...common, entryPoints: { loader: "src/loader.ts" } }),
  build({
    ...common,
    entryPoints: { widget: "src/index.tsx" },
    banner: { js: `/*! Built from extension/src. Includes Preact:\n${licence.trim()}\n*/` },
  }),
]);

for (const { path, text } of results.flatMap((result) => result.outputFiles)) {
  if (!process.argv.includes("--check")) {
    await writeFile(path, text);
  } else if ((await readFile(path, "utf8").catch(() => "")).replaceAll("\r\n", "\n") !== text) {
    console.error(`${path} is out of date: run \`npm run build\` and commit it.`);
    process.exitCode = 1;
  }
}
