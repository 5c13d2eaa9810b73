import { findImportProblems } from "./import-rules.ts";
import { ROOT } from "./workspaces.ts";

for (const problem of findImportProblems(ROOT)) {
  console.error(problem);
  process.exitCode = 1;
}
