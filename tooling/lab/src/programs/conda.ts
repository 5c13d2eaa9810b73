import { existsSync } from "node:fs";
import { join } from "node:path";
import { findProgram, requireProgram, run } from "../system/machine.ts";
import { fillOnce, programFolder } from "./program-folder.ts";

/** Why these packages are not there and cannot be fetched, with the remedy. */
export function condaObstacle(packages: readonly string[]): string | undefined {
  if (existsSync(programFolder(packages)) || findProgram("micromamba") !== undefined) return undefined;
  return `The lab fetches ${packages.join(" and ")} from conda-forge with micromamba, which is not on PATH. Install it.`;
}

/** Installs conda-forge packages and returns their `bin`. The programs must still work after their folder is moved. */
export async function installConda(packages: readonly string[]): Promise<string> {
  const folder = programFolder(packages);
  await fillOnce(folder, async (staging) => {
    const obstacle = condaObstacle(packages);
    if (obstacle !== undefined) throw new Error(obstacle);
    // micromamba's cache and its list of environments are put in the staging folder, so that they are deleted with it.
    const places = [`HOME=${staging}`, `MAMBA_ROOT_PREFIX=${join(staging, "root")}`];
    const create = ["create", "--yes", "--quiet", "--prefix", join(staging, "tree")];
    const channel = ["--override-channels", "--channel", "conda-forge"];
    await run("env", [...places, requireProgram("micromamba"), ...create, ...channel, ...packages]).catch(
      (cause: Error) => {
        throw new Error(
          `The lab could not fetch its packages. Check that micromamba reaches conda-forge.\n${cause.message}`,
          { cause },
        );
      },
    );
  });
  return join(folder, "bin");
}
