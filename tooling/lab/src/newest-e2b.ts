import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { condaObstacle, installConda } from "./conda.ts";
import { requireProgram, run } from "./machine.ts";
import { fillOnce, programFolder } from "./program-folder.ts";

/** The newest e2b SDK needs 22.19. */
const NODE = ["nodejs=22"];

/** Why {@link installE2bSdk} cannot work, with the remedy. */
export function e2bSdkObstacle(): string | undefined {
  return condaObstacle(NODE);
}

/** Fetches Node 22 and this version of the e2b SDK, once. Gives the path of `node`, and the folder that depends on the SDK. */
export async function installE2bSdk(version: string): Promise<{ node: string; project: string }> {
  const node = join(await installConda(NODE), "node");
  const project = programFolder([`e2b@${version}`]);
  await fillOnce(project, async (staging) => {
    const tree = join(staging, "tree");
    await mkdir(tree);
    // Under that Node, since npm picks the SDK's dependencies to suit the one that it runs on.
    const install = ["install", "--prefix", tree, "--engine-strict", "--ignore-scripts", "--no-audit", "--no-fund"];
    await run(node, [requireProgram("npm"), ...install, `e2b@${version}`]);
  });
  return { node, project };
}
