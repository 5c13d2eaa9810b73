import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { USER } from "../boxes/root-tree.ts";
import { run } from "../system/machine.ts";
import { type ImageSettings, imageConfig, sha256 } from "./image-format.ts";
import { IMAGES, PAUSE_IMAGE } from "./image-names.ts";
import { LAYERS, packLayer } from "./layers.ts";

const RECIPES: Record<string, ImageSettings & { layers: (keyof typeof LAYERS)[] }> = {
  [IMAGES.gnu]: { layers: ["gnu"], Cmd: ["bash"], User: USER.name, WorkingDir: USER.cwd },
  // Stands in for the public image that the docs' examples name.
  "debian:12-slim": { layers: ["gnu"], Cmd: ["bash"] },
  [IMAGES.git]: { layers: ["gnu", "git"], Cmd: ["bash"], User: USER.name, WorkingDir: USER.cwd },
  [IMAGES.busybox]: { layers: ["busybox"], Cmd: ["sh"] },
  [IMAGES.noShell]: { layers: ["app"], Entrypoint: ["/app"] },
  [IMAGES.falseEntrypoint]: { layers: ["busybox"], Entrypoint: ["/bin/false"] },
  [IMAGES.unknownUser]: { layers: ["busybox"], Cmd: ["sh"], User: "1234" },
  [IMAGES.rootWorkspace]: { layers: ["busybox", "rootWorkspace"], Cmd: ["sh"], User: "1234" },
  // A pod's first process must sleep, reap orphans and end on TERM. /app is tini.
  [PAUSE_IMAGE]: { layers: ["busybox", "app"], Entrypoint: ["/app", "--", "sleep", "2147483647"] },
};

/** Writes `images.tar` in a box's folder, as `docker save` would. Its parts stay in `images`. */
export async function buildImages(boxFolder: string, runtimePackages: string): Promise<void> {
  const folder = join(boxFolder, "images");
  mkdirSync(folder);
  const hashes = new Map<string, string>();
  for (const [name, fill] of Object.entries(LAYERS)) {
    await packLayer(join(folder, `${name}.tar`), (root) => fill(root, runtimePackages));
    hashes.set(name, sha256(readFileSync(join(folder, `${name}.tar`))));
  }
  const manifest = Object.entries(RECIPES).map(([image, { layers, ...settings }]) => {
    const layerHashes = layers.flatMap((name) => hashes.get(name) ?? []);
    const config = imageConfig(layerHashes, settings);
    const file = `${sha256(config)}.json`;
    writeFileSync(join(folder, file), config);
    return { Config: file, RepoTags: [image], Layers: layers.map((name) => `${name}.tar`) };
  });
  writeFileSync(join(folder, "manifest.json"), JSON.stringify(manifest));
  await run("tar", ["--create", "--file", "../images.tar", ...readdirSync(folder)], folder);
}
