import type { ParsedKey } from "ssh2";

/** The hash algorithm of an RSA signature. It is `undefined` for other key types, whose algorithm is fixed. */
export type SignatureHash = "sha1" | "sha256" | "sha512" | undefined;

/** A key that can be offered to a server. */
export interface Identity {
  /** The key's name in error messages. */
  label: string;
  publicKey: ParsedKey;
  /** If the key cannot sign, rejects with a message that is written to follow `label` in a sentence. */
  sign(data: Buffer, hash: SignatureHash): Promise<Buffer>;
}

/** Problems found during a login. They are added to the error message if the login fails. */
export class LoginProblems {
  readonly notes = new Set<string>();
  /** Credentials and login methods that OpenSSH's `ssh` supports and the ssh2 library does not. */
  readonly unsupported = new Set<string>();
}

/** Returns "certificate" or "security key" for the key types that ssh2 cannot use, and otherwise `undefined`. */
export function unsupportedKeyKind(type: string): string | undefined {
  if (type.includes("-cert-v01@openssh.com")) return "certificate";
  return /sk-(ssh|ecdsa)-\S+@openssh\.com/.test(type) ? "security key" : undefined;
}
