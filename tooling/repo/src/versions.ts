import { readManifest, workspacesIn } from "./workspaces.ts";

const KINDS = ["dependencies", "optionalDependencies", "peerDependencies", "devDependencies"] as const;

/** Every version of a workspace, and every dependency of one on another, that is not exactly the root package's. */
export function findVersionProblems(root: string): string[] {
  const { version } = readManifest(root);
  return workspacesIn(root, ["packages", "apps", "tooling"]).flatMap(({ manifest }) => {
    const own = manifest.version === version ? [] : [`${manifest.name} has version ${manifest.version}`];
    const asked = KINDS.flatMap((kind) => Object.entries(manifest[kind] ?? {}))
      .filter(([name, range]) => name.startsWith("@execenv/") && range !== version)
      .map(([name, range]) => `${manifest.name} asks for ${name}@${range}`);
    return [...own, ...asked].map((problem) => `${problem}, but the root package is at ${version}.`);
  });
}
