import { generateKeyPairSync } from "node:crypto";
import { access, constants, lstat, mkdir, stat } from "node:fs/promises";
import { hostname } from "node:os";
import { ConfigError } from "@execenv/core";
import { checkOptions, errorCode, failure, type OptionsOf, required, rules, show } from "@execenv/core/adapter";
import { toResult } from "@execenv/core/internal";
import type { HubResult } from "../hub/types.ts";
import { post } from "../protocol/http.ts";
import { type Device, deviceRule, type Enrolment } from "../protocol/hub-api.ts";
import { endpointUrl, folderRule, hubUrlRule, nameRule, parse } from "../rules.ts";
import { identityFile, writeIdentity } from "./identity.ts";

const enrollOptionRules = {
  /** The hub's URL. */
  hub: required(hubUrlRule),
  /** The one-time code from the hub's `invite`. */
  code: required(rules.text),
  /** The absolute path of an existing folder, in which commands start by default. They are not confined to it. */
  workspaceRoot: required(folderRule),
  /** The folder in which the device stores its key. It is created if it is missing. */
  stateDir: required(rules.path),
  /** The `~` and `HOME` of this device. Without it, an env can use `~` only if it has its own `homeDir` option. */
  homeDir: folderRule,
  /** The device's name. The machine's host name by default. */
  name: nameRule,
};

/** Options of {@link enrollDevice}. */
export interface EnrollOptions extends OptionsOf<typeof enrollOptionRules> {}

/** Generates a key pair and registers it with the hub. Local checks come first, so that a mistake wastes no code. */
export function enrollDevice(options: EnrollOptions): HubResult<Device> {
  return toResult(async () => {
    checkOptions("enrollDevice", options, enrollOptionRules);
    const { hub, code, workspaceRoot, stateDir, homeDir, name = hostname() } = options;
    await requireFolder("workspaceRoot", workspaceRoot);
    if (homeDir !== undefined) await requireFolder("homeDir", homeDir);
    await prepareStateDir(stateDir);

    const keys = generateKeyPairSync("ed25519", {
      publicKeyEncoding: { type: "spki", format: "der" },
      privateKeyEncoding: { type: "pkcs8", format: "pem" },
    });
    const publicKey = keys.publicKey.subarray(-32).toString("base64url");
    const enrolment: Enrolment = { code, name, workspaceRoot, publicKey };
    const device = parse(await post(endpointUrl(hub, "v1/enroll"), undefined, enrolment), deviceRule);
    const { id: deviceId, owner } = device;
    await writeIdentity(stateDir, { hub, deviceId, owner, workspaceRoot, homeDir, privateKey: keys.privateKey });
    return device;
  });
}

async function requireFolder(option: string, path: string): Promise<void> {
  if ((await stat(path).catch(() => undefined))?.isDirectory()) return;
  throw new ConfigError("config.invalid", `${show(path)} is not a directory. Create it first.`, { key: [option] });
}

async function prepareStateDir(stateDir: string): Promise<void> {
  try {
    await mkdir(stateDir, { recursive: true, mode: 0o700 });
    await access(stateDir, constants.W_OK);
  } catch (cause) {
    const message = `Cannot keep the device's key in ${show(stateDir)} (${errorCode(cause)}). Choose a folder that this user can write to.`;
    throw new ConfigError("config.invalid", message, { cause, key: ["stateDir"] });
  }
  const path = identityFile(stateDir);
  if (!(await lstat(path).catch(() => undefined))) return;
  throw failure(
    "device.already_enrolled",
    `${show(path)} holds a device's key already. Remove it, or choose another folder.`,
  );
}
