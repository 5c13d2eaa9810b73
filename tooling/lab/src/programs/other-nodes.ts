import { join } from "node:path";
import { condaObstacle, installConda } from "./conda.ts";

/** The major versions of Node that are tested in addition to the oldest supported one, which CI runs on. */
export const OTHER_NODES: readonly number[] = [22, 24];

const packagesOf = (major: number): string[] => [`nodejs=${major}`];

/** Why {@link installNode} cannot work, with the remedy. */
export function nodeObstacle(major: number): string | undefined {
  return condaObstacle(packagesOf(major));
}

/** Fetches this release of Node, once, and gives the path of `node`. */
export async function installNode(major: number): Promise<string> {
  return join(await installConda(packagesOf(major)), "node");
}
