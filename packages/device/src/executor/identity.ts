import { createPrivateKey, type KeyObject } from "node:crypto";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { errorCode, failure, rules, show } from "@execenv/core/adapter";
import { optional, parseJson, structOf, type ValueOf } from "@execenv/core/internal";
import { writeDurably } from "../durable-file.ts";
import { deviceIdRule, folderRule, hubUrlRule, nameRule } from "../rules.ts";

const VERSION = 1;
const MAX_BYTES = 64 * 1024;

/** The content of device.json, which enrolment writes, apart from its `version`. */
const identityRule = structOf({
  hub: hubUrlRule,
  deviceId: deviceIdRule,
  owner: nameRule,
  workspaceRoot: folderRule,
  homeDir: optional(folderRule),
  /** Ed25519, as PKCS #8 in PEM. It never leaves the device. */
  privateKey: rules.text,
});
export type Identity = ValueOf<typeof identityRule>;

export function identityFile(stateDir: string): string {
  return join(stateDir, "device.json");
}

export function writeIdentity(stateDir: string, identity: Identity): Promise<void> {
  return writeDurably(identityFile(stateDir), `${JSON.stringify({ version: VERSION, ...identity }, undefined, 2)}\n`);
}

export async function readIdentity(stateDir: string): Promise<Identity & { key: KeyObject }> {
  const path = identityFile(stateDir);
  const unusable = (problem: string, remedy = "Restore it, or remove it and enrol again."): Error =>
    failure("device.identity_unusable", `${show(path)} ${problem}. ${remedy}`);

  const { text, mode } = await readLimited(path).catch((thrown: unknown) => {
    if (errorCode(thrown) !== "ENOENT") throw unusable(`cannot be read (${errorCode(thrown)})`);
    throw failure("device.not_enrolled", `There is no ${show(path)}. Run "execenv device enroll" first.`);
  });
  if (mode & 0o077) throw unusable("holds the device's key, and is open to other users", "Run chmod 600 on it.");
  const identity = parseJson(text.replace(/^\ufeff/, "")) as (Identity & { version: unknown }) | undefined;
  if (!identity) throw unusable("is not JSON");
  if (Number(identity.version) > VERSION) throw unusable("is from a later release", "Upgrade execenv.");
  const problem = structOf({ version: rules.oneOf(VERSION) })(identity) ?? identityRule(identity);
  if (problem) throw unusable(problem);
  const key = parseKey(identity.privateKey);
  if (key?.asymmetricKeyType !== "ed25519") throw unusable("holds no Ed25519 key");
  return { ...identity, key };
}

async function readLimited(path: string): Promise<{ text: string; mode: number }> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(MAX_BYTES));
    return { text: buffer.toString("utf8", 0, bytesRead), mode: (await file.stat()).mode };
  } finally {
    await file.close();
  }
}

function parseKey(pem: string): KeyObject | undefined {
  try {
    return createPrivateKey(pem);
  } catch {
    return undefined;
  }
}
