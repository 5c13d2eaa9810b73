import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { CHECKOUT } from "../root-package.ts";
import { runProgram } from "../run-program.ts";

/** Commits the checkout's files as they are now, without what git ignores, to a new repository. Gives its URL for npm. */
export async function snapshotRepository(scratch: string) {
  const repository = join(scratch, "execenv.git");
  const env = { PATH: process.env.PATH, HOME: scratch };
  const git = (...args: string[]) =>
    runProgram(["git", "--git-dir", repository, "--work-tree", CHECKOUT, ...args], { cwd: CHECKOUT, env });
  await runProgram(["git", "init", "--bare", repository], { cwd: scratch, env });
  await git("add", "--all");
  await git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=Snapshot");
  return `git+${pathToFileURL(repository).href}`;
}
