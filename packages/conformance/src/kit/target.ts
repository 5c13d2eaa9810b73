import { quote } from "@execenv/core/internal";
import { Skip } from "./context.ts";
import type { Fixture } from "./fixture.ts";
import { printBytes } from "./shell-text.ts";

export function isLinux({ env }: Fixture): boolean {
  return env.target?.os === "linux" || env.target?.os === "android";
}

export async function requireOrdinaryUser({ sh }: Fixture): Promise<void> {
  if (Number(await sh("id -u")) === 0) throw new Skip("Commands run as root, who bypasses permission checks.");
}

export async function requireRawNames({ succeeds }: Fixture): Promise<void> {
  if (await succeeds(`name=$(${printBytes("probe\udcff")}); touch "$name" && rm "$name"`)) return;
  throw new Skip("The target's file system takes only UTF-8 names.");
}

/** Creates a FIFO, or skips the case. Android's SELinux policy forbids its shell to create FIFOs. */
export async function makeFifo({ succeeds }: Fixture, name: string): Promise<void> {
  if (!(await succeeds(`mkfifo ${name}`))) throw new Skip("The target allows no FIFOs.");
}

/** Finds a program's file on PATH. `command -v` might name a builtin, or a BusyBox applet that has no file. */
export async function locate({ sh }: Fixture, name: string): Promise<string> {
  return sh(`IFS=:; for folder in $PATH; do [ -x "$folder/${name}" ] && printf %s "$folder/${name}" && break; done`);
}

/** Returns shell text that creates `bin/execenv-tool`: an `echo` under a name that no target has on its PATH. */
export async function createToolText(ctx: Fixture): Promise<string> {
  const [bin, tool] = [quote(ctx.at("bin")), quote(ctx.at("bin/execenv-tool"))];
  const script = quote(`#!${await locate(ctx, "sh")}\necho "$@"`);
  // A script fails on a noexec file system. A symbolic link fails where `echo` is part of a multi-call binary.
  for (const way of [
    `echo ${script} >${tool}; chmod +x ${tool}`,
    `ln -s ${quote(await locate(ctx, "echo"))} ${tool}`,
  ]) {
    const text = `mkdir -p ${bin}; ${way}`;
    if (await ctx.succeeds(`${text}; ${tool}; status=$?; rm -r ${bin}; exit $status`)) return text;
  }
  throw new Skip("No new program can run from the target's temporary folder.");
}

/** The mode, owner and group of a path, as `ls` shows them. */
export async function modeAndOwner({ sh }: Fixture, name: string): Promise<{ mode: string; owner: string }> {
  const [mode = "", , user, group] = (await sh(["ls", "-ldn", name])).split(/\s+/);
  return { mode: mode.slice(0, 10), owner: `${user}:${group}` };
}
