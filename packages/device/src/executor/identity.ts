import { createPrivateKey, type KeyObject } from "node:crypto";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { errorCode, failure, rules, show } from "@execenv/core/adapter";
import { writeDurably } from "../durable-file.ts";
import { deviceIdRule, folderRule, hubUrlRule, nameRule, optional, shape } from "../rules.ts";

const VERSION = 1;
const MAX_BYTES = 64 * 1024;

/** What a device keeps of its enrolment. */
export interface Identity {
  hub: string;
  deviceId: string;
  owner: string;
  workspaceRoot: string;
  homeDir?: string | undefined;
  /** Ed25519, as PKCS #8 in PEM. It never leaves the device. */
  privateKey: string;
}

const identityRule = shape<Identity>({
  hub: hubUrlRule,
  deviceId: deviceIdRule,
  owner: nameRule,
  workspaceRoot: folderRule,
  homeDir: optional(folderRule),
  privateKey: rules.text,
});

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

  const { text, mode } = await readStart(path).catch((thrown: unknown) => {
    if (errorCode(thrown) !== "ENOENT") throw unusable(`cannot be read (${errorCode(thrown)})`);
    throw failure("device.not_enrolled", `There is no ${show(path)}. Run "execenv device enroll" first.`);
  });
  if (mode & 0o077) throw unusable("holds the device's key, and is open to other users", "Run chmod 600 on it.");
  // No message of the parser's is shown, since it would quote the key.
  const identity = attempt(() => JSON.parse(text.replace(/^\ufeff/, "")) as Identity & { version: unknown });
  if (!identity) throw unusable("is not JSON");
  if (Number(identity.version) > VERSION) throw unusable("is from a later release", "Upgrade execenv.");
  const problem = shape({ version: rules.oneOf(VERSION) })(identity) ?? identityRule(identity);
  if (problem) throw unusable(problem);
  const key = attempt(() => createPrivateKey(identity.privateKey));
  if (key?.asymmetricKeyType !== "ed25519") throw unusable("holds no Ed25519 key");
  return { ...identity, key };
}

async function readStart(path: string): Promise<{ text: string; mode: number }> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(MAX_BYTES));
    return { text: buffer.toString("utf8", 0, bytesRead), mode: (await file.stat()).mode };
  } finally {
    await file.close();
  }
}

function attempt<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}
