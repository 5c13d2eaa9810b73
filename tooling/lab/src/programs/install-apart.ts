import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { requireProgram, run } from "../system/machine.ts";
import { installNode, nodeObstacle } from "./other-nodes.ts";
import { fillOnce, programFolder } from "./program-folder.ts";

/** The pi framework and the newest e2b SDK need Node 22.19 or later. */
const NODE = 22;

/** Why {@link installApart} cannot work, with the remedy. */
export function installApartObstacle(): string | undefined {
  return nodeObstacle(NODE);
}

/**
 * Downloads Node 22 and installs npm packages outside the repository's own node_modules, unless that is already done.
 * Each package is `name@version`. Returns the path of `node`, and the folder in which the packages are installed.
 */
export async function installApart(packages: readonly string[]): Promise<{ node: string; project: string }> {
  const node = await installNode(NODE);
  const project = programFolder(packages);
  await fillOnce(project, async (staging) => {
    const tree = join(staging, "tree");
    await mkdir(tree);
    // npm runs on Node 22 too, because it picks dependencies to suit the Node that it runs on.
    const install = ["install", "--prefix", tree, "--engine-strict", "--ignore-scripts", "--no-audit", "--no-fund"];
    await run(node, [requireProgram("npm"), ...install, ...packages]);
  });
  return { node, project };
}
