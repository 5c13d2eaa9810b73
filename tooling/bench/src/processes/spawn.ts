import { equal } from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { answer } from "../child.ts";

/** Without these variables, bash would spend time looking up its user in /etc/passwd. */
const env = { SHELL: "/bin/bash", HOME: "/" };

/** Times a bare spawn of bash. This process loads nothing else, since a fork takes longer the larger its parent is. */
answer(async (text: string): Promise<number> => {
  const start = performance.now();
  const { status } = spawnSync("/bin/bash", ["-c", text], { stdio: ["ignore", "pipe", "pipe"], env });
  const elapsed = performance.now() - start;
  equal(status, 0);
  return elapsed;
});
