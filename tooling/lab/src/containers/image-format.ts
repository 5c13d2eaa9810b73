import { createHash } from "node:crypto";

/** An image's settings, such as a Dockerfile's `USER`, `ENTRYPOINT` and `CMD`. */
export interface ImageSettings {
  User?: string;
  WorkingDir?: string;
  Entrypoint?: string[];
  Cmd?: string[];
}

export function sha256(content: Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

/** An image's configuration, given the hashes of its uncompressed layers. */
export function imageConfig(layerHashes: string[], settings: ImageSettings): Buffer {
  const config = {
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    os: "linux",
    config: { Env: ["PATH=/usr/local/bin:/usr/bin:/bin"], ...settings },
    rootfs: { type: "layers", diff_ids: layerHashes.map((hash) => `sha256:${hash}`) },
  };
  return Buffer.from(JSON.stringify(config));
}
