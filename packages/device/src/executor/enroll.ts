import { generateKeyPairSync } from "node:crypto";
import { access, constants, lstat, mkdir, stat } from "node:fs/promises";
import { hostname } from "node:os";
import { ConfigError } from "@execenv/core";
import { checkOptions, errorCode, failure, type Rules, rules, show } from "@execenv/core/adapter";
import { settle } from "../errors.ts";
import type { Enrolment } from "../hub/enrolment.ts";
import type { Device, HubResult } from "../hub/types.ts";
import { post } from "../protocol/post.ts";
import { deviceRule } from "../remote-hub.ts";
import { folderRule, hubUrlRule, nameRule, parse, routeOf } from "../rules.ts";
import { identityFile, writeIdentity } from "./identity.ts";

/** Options of {@link enrollDevice}. */
export interface EnrollOptions {
  /** The hub's URL. */
  hub: string;
  /** From the hub's `invite`. */
  code: string;
  /** An absolute folder that exists, in which commands start by default. It does not confine them. */
  workspaceRoot: string;
  /** Where the device keeps its key. It is created if it is missing. */
  stateDir: string;
  /** What `~` means on this device, and the `HOME` of its commands. Without it, an env has no home unless it declares one. */
  homeDir?: string | undefined;
  /** The host's name by default. */
  name?: string | undefined;
}

const enrollRules: Rules<EnrollOptions> = {
  hub: hubUrlRule,
  code: rules.text,
  workspaceRoot: folderRule,
  stateDir: rules.path,
  homeDir: folderRule,
  name: nameRule,
};

/** Makes a key on this machine, and has the hub record it. All that can be checked here is, before the code is spent. */
export function enrollDevice(options: EnrollOptions): HubResult<Device> {
  return settle(async () => {
    checkOptions("enrollDevice", options, enrollRules, ["hub", "code", "workspaceRoot", "stateDir"]);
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
    const device = parse<Device>(await post(routeOf(hub, "v1/enroll"), undefined, enrolment), deviceRule);
    const { id: deviceId, owner } = device;
    await writeIdentity(stateDir, { hub, deviceId, owner, workspaceRoot, homeDir, privateKey: keys.privateKey });
    return device;
  });
}

async function requireFolder(option: string, path: string): Promise<void> {
  if ((await stat(path).catch(() => undefined))?.isDirectory()) return;
  throw new ConfigError("config.invalid", `${show(path)} is not a folder. Create it first.`, { key: [option] });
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
