import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { clientProgram } from "../programs/install.ts";
import { run } from "../system/machine.ts";

/** A key type as `ssh-keygen -t` names it. */
export type KeyType = "ed25519" | "ecdsa" | "rsa";

/** The public half of a key. */
export interface PublicKey {
  type: KeyType;
  /** `ssh-ed25519 AAAA…`, as it follows the host in `known_hosts`. */
  publicKey: string;
  /** `SHA256:…` */
  fingerprint: string;
}

export async function generateKey(file: string, type: KeyType): Promise<PublicKey> {
  const size = type === "rsa" ? ["-b", "2048"] : [];
  await run(clientProgram("ssh-keygen"), ["-q", "-t", type, ...size, "-N", "", "-C", "", "-f", file]);
  const publicKey = (await readFile(`${file}.pub`, "utf8")).trim();
  const digest = createHash("sha256")
    .update(publicKey.split(" ")[1] ?? "", "base64")
    .digest("base64");
  return { type, publicKey, fingerprint: `SHA256:${digest.replace(/=+$/, "")}` };
}
