// Makes the root package installable alone. npm cannot bundle workspaces, so each is copied to where the others find it.
import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { entryPoints, publishedWorkspaces, ROOT } from "./workspaces.ts";

/** An argument replaces the root folder, so that a test can assemble the package without changing the checkout. */
const DIST = join(process.argv[2] ?? ROOT, "dist");
/** What `import … from "execenv"` gives: the packages that load no SDK. */
const MAIN_ENTRY = ["core", "host", "lanes"];

function writeEntry(path: string, sources: readonly string[]): void {
  const text = sources.map((source) => `export * from "@execenv/${source}";\n`).join("");
  mkdirSync(dirname(join(DIST, path)), { recursive: true });
  for (const extension of ["js", "d.ts"]) writeFileSync(join(DIST, `${path}.${extension}`), text);
}

rmSync(DIST, { recursive: true, force: true });
for (const workspace of publishedWorkspaces()) {
  // npm packs no file from above a package's folder, so each package gets a copy of the licence.
  if (process.argv[2] === undefined) cpSync(join(ROOT, "LICENSE"), join(workspace.folder, "LICENSE"));
  const copy = join(DIST, "node_modules", workspace.manifest.name);
  for (const name of ["package.json", ...(workspace.manifest.files ?? [])]) {
    cpSync(join(workspace.folder, name), join(copy, name), { recursive: true });
  }
  for (const { path } of entryPoints(workspace)) writeEntry(path, [path]);
}
writeEntry("index", MAIN_ENTRY);
cpSync(join(ROOT, "packages/lanes/schema.json"), join(DIST, "schema.json"));
mkdirSync(join(DIST, "bin"));
writeFileSync(
  join(DIST, "bin/execenv.js"),
  '#!/usr/bin/env node\nimport "../node_modules/@execenv/cli/bin/execenv.js";\n',
  { mode: 0o755 },
);
