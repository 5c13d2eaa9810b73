import type { ParsedKey } from "ssh2";

/** The hash of an RSA signature. Other types of key have a fixed one. */
export type SignatureHash = "sha1" | "sha256" | "sha512" | undefined;

/** A key that can be offered to a server. */
export interface Identity {
  /** What messages call it. */
  label: string;
  publicKey: ParsedKey;
  /** Rejects with the reason why this key cannot sign, as the end of a sentence that starts with the label. */
  sign(data: Buffer, hash: SignatureHash): Promise<Buffer>;
}

/** What stood in the way of a login, gathered for the error in case it fails. */
export class Obstacles {
  readonly notes = new Set<string>();
  /** What only the ssh program can use. */
  readonly unsupported = new Set<string>();
}

/** What a type of key is called, if ssh2 cannot use it. */
export function unsupportedKind(type: string): string | undefined {
  if (type.includes("-cert-v01@openssh.com")) return "certificate";
  return /sk-(ssh|ecdsa)-\S+@openssh\.com/.test(type) ? "security key" : undefined;
}
