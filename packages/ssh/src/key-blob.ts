import { createHash } from "node:crypto";

/** Reads up to `count` length-prefixed fields of SSH's wire format, and stops at a truncated field. */
export function readFields(bytes: Buffer, count: number, start = 0): { fields: Buffer[]; end: number } {
  const fields: Buffer[] = [];
  let end = start;
  while (fields.length < count && end + 4 <= bytes.length && end + 4 + bytes.readUInt32BE(end) <= bytes.length) {
    const length = bytes.readUInt32BE(end);
    fields.push(bytes.subarray(end + 4, end + 4 + length));
    end += 4 + length;
  }
  return { fields, end };
}

/** The type of a public key in wire format, such as `ssh-ed25519`. Returns "" if the key is malformed. */
export function keyType(blob: Buffer): string {
  return readFields(blob, 1).fields[0]?.toString("latin1") ?? "";
}

/** The key's SHA-256 fingerprint, in the format of `ssh-keygen -l`. */
export function fingerprintOf(blob: Buffer): string {
  return `SHA256:${createHash("sha256").update(blob).digest("base64").replace(/=$/, "")}`;
}
