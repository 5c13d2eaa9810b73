import assert from "node:assert/strict";
import { Skip } from "./context.ts";
import { eventually, must } from "./expect.ts";
import { awaitFile } from "./shell-text.ts";
import type { Site } from "./site.ts";
import { isLinux } from "./target.ts";

/** The pid of a command from `lingerAs(name)`, once it has started. */
export async function pidOf({ sh }: Site, name: string): Promise<number> {
  return toPid(await sh(`${awaitFile(`${name}.pid`)}; cat ${name}.pid`));
}

export function toPid(text: string): number {
  assert.match(text, /^\s*[1-9]\d*\s*$/, `Expected a pid, not ${JSON.stringify(text)}.`);
  return Number(text);
}

/** A zombie does not count: whether it is reaped is up to the target's first process. */
export async function isRunning(site: Site, pid: number): Promise<boolean> {
  const state = isLinux(site) ? `cat /proc/${pid}/stat` : `ps -o stat= -p ${pid}`;
  const { exitCode, stdout } = await must(site.exec(`kill -0 ${pid} && ${state}`));
  return exitCode === 0 && !/^\s*[ZX]/.test(stdout.slice(stdout.lastIndexOf(")") + 1));
}

export async function assertGone(site: Site, ...names: string[]): Promise<void> {
  for (const name of names) {
    const pid = toPid(await site.sh(`cat ${name}.pid`));
    assert.ok(!(await isRunning(site, pid)), `The process "${name}" (${pid}) is still running.`);
  }
}

export async function assertRunning(site: Site, ...names: string[]): Promise<void> {
  for (const name of names) {
    assert.ok(await isRunning(site, await pidOf(site, name)), `The process "${name}" is gone, and should not be.`);
  }
}

export async function groupOf(site: Site, pid: number): Promise<number> {
  if (!isLinux(site)) return toPid(await site.sh(`ps -o pgid= -p ${pid}`));
  const stat = await site.sh(`cat /proc/${pid}/stat`);
  return Number(stat.slice(stat.lastIndexOf(")")).split(" ")[3]);
}

/** How this target starts a command in the background and outside the caller's process group. */
export async function findGroupLeaver({ succeeds }: Site): Promise<(command: string) => string> {
  if (await succeeds("command -v setsid")) return (command) => `setsid ${command} &`;
  if (await succeeds("set -m; case $- in *m*) ;; *) exit 1; esac")) return (command) => `set -m; ${command} & set +m;`;
  throw new Skip("The target has neither setsid nor job control, so no child can leave its process group.");
}

export async function awaitGone(site: Site, name: string): Promise<void> {
  const pid = await pidOf(site, name);
  await eventually(`The process "${name}" (${pid}) is still running.`, async () => !(await isRunning(site, pid)));
}
