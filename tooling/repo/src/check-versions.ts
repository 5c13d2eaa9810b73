import { findVersionProblems } from "./versions.ts";
import { ROOT } from "./workspaces.ts";

for (const problem of findVersionProblems(ROOT)) {
  console.error(problem);
  process.exitCode = 1;
}
