import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { basename } from "node:path";
import { GNU_PACKAGES, installed } from "../programs/install.ts";
import { requireProgram, run } from "../system/machine.ts";
import type { Programs } from "./root-tree.ts";

export const USERLANDS = ["dash-gnu", "busybox", "mksh-toybox", "bash-no-setsid"] as const;

/** A shell and a set of tools. */
export type Userland = (typeof USERLANDS)[number];

/** Every program that the lab has, as on a small Debian server. */
export function allPrograms(): Programs {
  const paths = ["/usr/bin", "/usr/sbin"].flatMap((bin) => readdirSync(installed(bin)).map((name) => `${bin}/${name}`));
  return new Map(paths.map((path) => [path, asUnpacked(path)]));
}

export async function programsOf(
  userland: Userland,
  added: readonly string[],
  removed: readonly string[],
): Promise<Programs> {
  const programs = await basePrograms(userland);
  for (const name of removed) {
    if (userland === "busybox" && name !== "sh") {
      throw new Error(
        `Debian's BusyBox shell runs ${name} even when no such file exists. Leave it out of another userland.`,
      );
    }
    programs.delete(`/usr/bin/${name}`);
  }
  for (const name of added) await addProgram(programs, name);
  return programs;
}

async function basePrograms(userland: Userland): Promise<Programs> {
  switch (userland) {
    case "dash-gnu":
      return new Map([...gnuTools(), ...withAliases("dash", ["sh"])]);
    case "bash-no-setsid":
      return new Map([...gnuTools().filter(([path]) => basename(path) !== "setsid"), ...withAliases("bash", ["sh"])]);
    case "busybox":
      return withAliases("busybox", words(await run(installed("usr/bin/busybox"), ["--list"])));
    case "mksh-toybox":
      return new Map([
        ...withAliases("toybox", words(await run(installed("launchers/toybox"), []))),
        ...withAliases("mksh", ["sh"]),
      ]);
    default:
      throw new Error(`Unknown userland ${JSON.stringify(userland)}. Use one of: ${USERLANDS.join(", ")}.`);
  }
}

function words(text: string): string[] {
  return text.trim().split(/\s+/);
}

function asUnpacked(path: string): { file: string } | { link: string } {
  const file = installed(path);
  return lstatSync(file).isSymbolicLink() ? { link: readlinkSync(file) } : { file };
}

function gnuTools() {
  const contents = GNU_PACKAGES.map((name) => readFileSync(installed("contents", name), "utf8")).join("");
  const names = contents.match(/(?<=^\.(\/usr)?\/bin\/).+/gm) ?? [];
  return names.map((name) => [`/usr/bin/${name}`, asUnpacked(`/usr/bin/${name}`)] as const);
}

function withAliases(program: string, aliases: string[]): Programs {
  const programs: Programs = new Map(aliases.map((alias) => [`/usr/bin/${alias}`, { link: program }]));
  return programs.set(`/usr/bin/${program}`, { file: installed("usr/bin", program) });
}

async function addProgram(programs: Programs, name: string): Promise<void> {
  const unpacked = installed("usr/bin", name);
  const file = existsSync(unpacked) ? unpacked : requireProgram(name);
  programs.set(`/usr/bin/${name}`, { file: realpathSync(file) });
  if (file === unpacked) return;
  // ldd fails on a script or a static program, which needs no library.
  const libraries = (await run("ldd", [file]).catch(() => "")).match(/(?<==> )\/.+(?= \()/g) ?? [];
  for (const library of libraries) programs.set(`/lib/${basename(library)}`, { file: realpathSync(library) });
}
