import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { Skip } from "./context.ts";
import { must } from "./expect.ts";
import { awaitFile, printBytes, quote } from "./shell-text.ts";
import type { Site } from "./site.ts";

/** For what has no event to wait for. Far above any honest delay, and below the time that a process lingers. */
const PATIENCE_MS = 20_000;

export function isLinux({ env }: Site): boolean {
  return env.target?.os === "linux" || env.target?.os === "android";
}

export async function requireOrdinaryUser({ sh }: Site): Promise<void> {
  if (Number(await sh("id -u")) === 0) throw new Skip("Commands run as root, whom permissions do not bind.");
}

export async function requireRawNames({ succeeds }: Site): Promise<void> {
  if (await succeeds(`name=$(${printBytes("probe\udcff")}); touch "$name" && rm "$name"`)) return;
  throw new Skip("The target's file system takes only UTF-8 names.");
}

/** The file of a program. `command -v` would name a builtin, or a tool that BusyBox runs with no file. */
export async function locate({ sh }: Site, name: string): Promise<string> {
  return sh(`IFS=:; for folder in $PATH; do [ -x "$folder/${name}" ] && printf %s "$folder/${name}" && break; done`);
}

/** Shell text that makes `execenv-tool`, an `echo` under a name that no target has, in the folder `bin`. */
export async function toolMaker(site: Site): Promise<string> {
  const [bin, tool] = [quote(site.at("bin")), quote(site.at("bin/execenv-tool"))];
  const script = quote(`#!${await locate(site, "sh")}\necho "$@"`);
  // A script fails on a noexec file system, and a link where all tools are one program.
  for (const way of [
    `echo ${script} >${tool}; chmod +x ${tool}`,
    `ln -s ${quote(await locate(site, "echo"))} ${tool}`,
  ]) {
    const text = `mkdir -p ${bin}; ${way}`;
    if (await site.succeeds(`${text}; ${tool}; status=$?; rm -r ${bin}; exit $status`)) return text;
  }
  throw new Skip("No new program can run from the target's temporary folder.");
}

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

export async function eventually(complaint: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const start = performance.now();
  while (!(await holds())) {
    assert.ok(performance.now() - start < PATIENCE_MS, complaint);
    await delay(50);
  }
}

export async function awaitGone(site: Site, name: string): Promise<void> {
  const pid = await pidOf(site, name);
  await eventually(`The process "${name}" (${pid}) is still running.`, async () => !(await isRunning(site, pid)));
}

/** The mode, owner and group of a path, as `ls` shows them. */
export async function listing({ sh }: Site, name: string): Promise<{ mode: string; owner: string }> {
  const [mode = "", , user, group] = (await sh(["ls", "-ldn", name])).split(/\s+/);
  return { mode: mode.slice(0, 10), owner: `${user}:${group}` };
}
