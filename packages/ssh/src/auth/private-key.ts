import { createPrivateKey, createPublicKey, type KeyObject, sign } from "node:crypto";
import ssh2, { type ParsedKey } from "ssh2";
import { readFields } from "../key-blob.ts";
import type { SignatureHash } from "./identity.ts";

const OPENSSH_KEY = /-----BEGIN OPENSSH PRIVATE KEY-----([^-]+)/;
const OPENSSH_MAGIC = "openssh-key-v1\0";
const ED25519_BLOB_START = Buffer.from("\0\0\0\x0bssh-ed25519\0\0\0\x20", "latin1");

export interface PrivateKey {
  publicKey: ParsedKey;
  sign(data: Buffer, hash: SignatureHash): Buffer;
}

/** Extracts the public key, in SSH wire format, from a `.pub` file or an OpenSSH private key. Needs no passphrase. */
export function publicBlobOf(text: string): Buffer | undefined {
  const body = OPENSSH_KEY.exec(text)?.[1];
  if (body === undefined) {
    const encoded = /^\s*(?:ssh|ecdsa|sk)-\S+\s+(AAAA\S+)/.exec(text)?.[1];
    return encoded === undefined ? undefined : Buffer.from(encoded, "base64");
  }
  const bytes = Buffer.from(body, "base64");
  // Skip three fields (cipher, key derivation function, its options) and the 4-byte count of keys.
  return readFields(bytes, 1, readFields(bytes, 3, OPENSSH_MAGIC.length).end + 4).fields[0];
}

export function isEncrypted(text: string): boolean {
  const body = OPENSSH_KEY.exec(text)?.[1];
  if (body === undefined) return /ENCRYPTED|^Encryption: (?!none)/m.test(text);
  const [cipher] = readFields(Buffer.from(body, "base64"), 1, OPENSSH_MAGIC.length).fields;
  return cipher !== undefined && /^(aes|chacha|3des)/.test(cipher.toString());
}

/** Returns `undefined` if `text` is not a private key in a supported format, or if the passphrase is wrong. */
export function parsePrivateKey(text: string, passphrase: string | undefined): PrivateKey | undefined {
  try {
    if (!/BEGIN (ENCRYPTED )?PRIVATE KEY/.test(text)) return parseWithSsh2(text, passphrase);
    return fromPkcs8(createPrivateKey({ key: text, passphrase: passphrase ?? "" }));
  } catch {
    // Drop the error, because a parser's message may quote the secret key.
    return undefined;
  }
}

export function parsePublicKey(blob: Buffer): ParsedKey | undefined {
  const key = ssh2.utils.parseKey(blob);
  return key instanceof Error ? undefined : key;
}

function parseWithSsh2(text: string, passphrase?: string): PrivateKey | undefined {
  const key = ssh2.utils.parseKey(text, passphrase);
  if (key instanceof Error || !key.isPrivateKey()) return undefined;
  return {
    publicKey: key,
    sign(data, hash) {
      const signature: unknown = key.sign(data, hash);
      if (Buffer.isBuffer(signature)) return signature;
      throw new Error("cannot make the signature that the server asks for");
    },
  };
}

/** Converts a PKCS #8 key, as cloud consoles and OpenSSL write it. `ssh` reads this format, but ssh2 does not. */
function fromPkcs8(key: KeyObject): PrivateKey | undefined {
  if (key.asymmetricKeyType !== "ed25519") {
    return parseWithSsh2(
      String(key.export({ type: key.asymmetricKeyType === "ec" ? "sec1" : "pkcs1", format: "pem" })),
    );
  }
  const point = createPublicKey(key).export({ type: "spki", format: "der" }).subarray(-32);
  const publicKey = parsePublicKey(Buffer.concat([ED25519_BLOB_START, point]));
  return publicKey && { publicKey, sign: (data) => sign(null, data, key) };
}
