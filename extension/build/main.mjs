// Builds the front end into its committed folders. With --check, only compares.
//
// It builds in a folder of a new name each time, so a check also shows that no path leaks in.
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";

import { buildExecutor } from "./executor.mjs";
import { buildLab } from "./lab.mjs";
import { buildAnimation, buildExport, buildWidget } from "./widget.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const BUILDS = {
  "../playground/devices/wgsl/static": buildExecutor,
  "../playground/tools/export/static": buildExport,
  "../playground/ui/views/widget/static": buildWidget,
  "../playground/ui/views/animation/static": buildAnimation,
  prebuilt: buildLab,
};

/** Each file's text, by its path within the folder. */
async function contents(folder) {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true }).catch(() => []);
  const found = new Map();
  for (const entry of entries.filter((each) => each.isFile())) {
    const path = join(entry.parentPath, entry.name);
    found.set(relative(folder, path), (await readFile(path, "utf8")).replaceAll("\r\n", "\n"));
  }
  return found;
}

async function fresh(build) {
  const stage = await mkdtemp(join(root, ".stage-"));
  try {
    await build(root, join(stage, "built"), stage);
    return await contents(join(stage, "built"));
  } finally {
    await rm(stage, { recursive: true });
  }
}

for (const [folder, build] of Object.entries(BUILDS)) {
  const [built, committed] = [await fresh(build), await contents(join(root, folder))];
  for (const name of new Set([...built.keys(), ...committed.keys()])) {
    const path = join(root, folder, name);
    if (built.get(name) === committed.get(name)) continue;
    if (process.argv.includes("--check")) {
      console.error(`${path} is out of date: run \`npm run build\` and commit it.`);
      process.exitCode = 1;
    } else if (built.has(name)) {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, built.get(name));
    } else {
      await rm(path);
    }
  }
}
