import assert from "node:assert/strict";
import { Skip } from "./context.ts";
import { eventually, must } from "./expect.ts";
import type { Fixture } from "./fixture.ts";
import { awaitFile } from "./shell-text.ts";
import { isLinux } from "./target.ts";

/** Waits for the `sleeper` with this name to start, and returns its pid. */
export async function pidOf({ sh }: Fixture, name: string): Promise<number> {
  return toPid(await sh(`${awaitFile(`${name}.pid`)}; cat ${name}.pid`));
}

export function toPid(text: string): number {
  assert.match(text, /^\s*[1-9]\d*\s*$/, `Expected a pid, not ${JSON.stringify(text)}.`);
  return Number(text);
}

/** A zombie counts as not running: whether it is ever reaped depends on the target's init process. */
export async function isRunning(ctx: Fixture, pid: number): Promise<boolean> {
  const state = isLinux(ctx) ? `cat /proc/${pid}/stat` : `ps -o stat= -p ${pid}`;
  const { exitCode, stdout } = await must(ctx.exec(`kill -0 ${pid} && ${state}`));
  return exitCode === 0 && !/^\s*[ZX]/.test(stdout.slice(stdout.lastIndexOf(")") + 1));
}

export async function assertGone(ctx: Fixture, ...names: string[]): Promise<void> {
  for (const name of names) {
    const pid = toPid(await ctx.sh(`cat ${name}.pid`));
    assert.ok(!(await isRunning(ctx, pid)), `The process "${name}" (${pid}) is still running.`);
  }
}

export async function assertRunning(ctx: Fixture, ...names: string[]): Promise<void> {
  for (const name of names) {
    assert.ok(await isRunning(ctx, await pidOf(ctx, name)), `The process "${name}" is gone, and should not be.`);
  }
}

export async function groupOf(ctx: Fixture, pid: number): Promise<number> {
  if (!isLinux(ctx)) return toPid(await ctx.sh(`ps -o pgid= -p ${pid}`));
  const stat = await ctx.sh(`cat /proc/${pid}/stat`);
  return Number(stat.slice(stat.lastIndexOf(")")).split(" ")[3]);
}

/** Returns a function that builds shell text to start a command in the background, in a new process group. */
export async function findGroupEscape({ succeeds }: Fixture): Promise<(command: string) => string> {
  if (await succeeds("command -v setsid")) return (command) => `setsid ${command} &`;
  if (await succeeds("set -m; case $- in *m*) ;; *) exit 1; esac")) return (command) => `set -m; ${command} & set +m;`;
  throw new Skip("The target has neither setsid nor job control, so no child can leave its process group.");
}

export async function awaitGone(ctx: Fixture, name: string): Promise<void> {
  const pid = await pidOf(ctx, name);
  await eventually(`The process "${name}" (${pid}) is still running.`, async () => !(await isRunning(ctx, pid)));
}
