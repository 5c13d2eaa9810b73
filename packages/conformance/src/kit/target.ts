import { Skip } from "./context.ts";
import { printBytes, quote } from "./shell-text.ts";
import type { Site } from "./site.ts";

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

/** Android's SELinux policy lets its shell make none. */
export async function makeFifo({ succeeds }: Site, name: string): Promise<void> {
  if (!(await succeeds(`mkfifo ${name}`))) throw new Skip("The target allows no FIFOs.");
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

/** The mode, owner and group of a path, as `ls` shows them. */
export async function listing({ sh }: Site, name: string): Promise<{ mode: string; owner: string }> {
  const [mode = "", , user, group] = (await sh(["ls", "-ldn", name])).split(/\s+/);
  return { mode: mode.slice(0, 10), owner: `${user}:${group}` };
}
