import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { requireProgram, run } from "../system/machine.ts";
import { installNode, nodeObstacle } from "./other-nodes.ts";
import { fillOnce, programFolder } from "./program-folder.ts";

/** pi and the newest e2b SDK need 22.19. */
const NODE = 22;

/** Why {@link installApart} cannot work, with the remedy. */
export function installApartObstacle(): string | undefined {
  return nodeObstacle(NODE);
}

/**
 * Fetches Node 22 and npm packages that the root install must not hold, once. Each is `name@version`. Gives the path of
 * `node`, and the folder that depends on the packages.
 */
export async function installApart(packages: readonly string[]): Promise<{ node: string; project: string }> {
  const node = await installNode(NODE);
  const project = programFolder(packages);
  await fillOnce(project, async (staging) => {
    const tree = join(staging, "tree");
    await mkdir(tree);
    // Under that Node, since npm picks dependencies to suit the one that it runs on.
    const install = ["install", "--prefix", tree, "--engine-strict", "--ignore-scripts", "--no-audit", "--no-fund"];
    await run(node, [requireProgram("npm"), ...install, ...packages]);
  });
  return { node, project };
}
