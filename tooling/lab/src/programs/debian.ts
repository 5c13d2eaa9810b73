import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { shellScript } from "../folders.ts";
import { run } from "../system/machine.ts";

/** Unpacks packages and their libraries in `staging/tree`. The machine's packages and apt lists stay as they are. */
export async function unpackDebian(packages: readonly string[], staging: string): Promise<void> {
  try {
    await download(packages, staging);
    await run("sh", [shellScript("unpack"), "debs", "tree"], staging);
  } catch (cause) {
    const detail = (cause as Error).message.trim();
    throw new Error(`The lab could not fetch its packages. Check that apt reaches Debian 12.\n${detail}`, { cause });
  }
}

async function download(packages: readonly string[], staging: string): Promise<void> {
  for (const folder of ["lists/partial", "cache", "debs"]) await mkdir(join(staging, folder), { recursive: true });
  // The apt hooks configured on this machine would change the machine's own package cache, so they are cleared.
  const hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"].map((hook) => `#clear APT::Update::${hook};\n`);
  await writeFile(join(staging, "apt.conf"), hooks.join(""));
  const settings = [
    `Dir::State::Lists=${join(staging, "lists")}`,
    `Dir::Cache=${join(staging, "cache")}`,
    "Dir::Cache::pkgcache=pkgcache.bin",
    "Dir::State::status=/dev/null", // as if nothing were installed
    "APT::Sandbox::User=root", // apt's own user may be unable to reach the checkout
    "Acquire::Languages=none",
  ];
  const options = ["-c", join(staging, "apt.conf"), ...settings.flatMap((setting) => ["-o", setting])];
  await run("apt-get", [...options, "-qq", "--error-on=any", "update"]);
  const wanted = await withLibraries(packages, options);
  await run("apt-get", [...options, "-qq", "download", ...wanted], join(staging, "debs"));
}

/** Follows only dependencies on libraries: the rest (Python for fish, systemd's helpers for sshd) is never run. */
async function withLibraries(packages: readonly string[], aptOptions: string[]): Promise<Set<string>> {
  const found = new Set<string>();
  let next = packages;
  while (next.length > 0) {
    for (const name of next) found.add(name);
    const listing = await run("apt-cache", [...aptOptions, "depends", "--important", ...next]);
    const libraries = listing.match(/(?<=Depends: )z?lib[^\s:]+/g) ?? [];
    next = [...new Set(libraries)].filter((name) => !found.has(name));
  }
  return found;
}
