// Makes the root package installable alone. npm cannot bundle workspaces, so each is copied to where the others find it.
import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { entryPoints, publishedWorkspaces, ROOT } from "./workspaces.ts";

/** An argument names another folder for the package, as for a test that must leave the checkout as it is. */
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
  // For the package's own tarball, which takes no file from above its folder.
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
