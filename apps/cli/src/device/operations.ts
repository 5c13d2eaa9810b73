import { show } from "@execenv/core/adapter";
import { type HubApi, remoteHub } from "@execenv/device";
import { parseDuration } from "../command-line/duration.ts";
import { table, toJson } from "../output/format.ts";
import { complain, write } from "../output/write.ts";
import { hubToken, valueOf } from "./settings.ts";

/** The flags of every command that asks a hub. */
export interface RemoteFlags {
  hub: string;
  json?: boolean;
}

/** The flags of `execenv device invite`. */
export interface InviteFlags extends RemoteFlags {
  owner: string;
  expires?: string;
}

const COLUMNS = ["id", "status", "owner", "name", "workspaceRoot"] as const;

const hubOf = ({ hub }: RemoteFlags): HubApi => remoteHub({ hub, token: hubToken() });

/** Only the code goes to stdout, for a script to take. */
export async function invite(flags: InviteFlags): Promise<void> {
  const expiresInMs =
    flags.expires === undefined ? undefined : parseDuration("--expires", flags.expires, { needsUnit: true });
  const made = await valueOf(() => hubOf(flags).invite({ owner: flags.owner, expiresInMs }));
  if (flags.json) return write("stdout", toJson(made));
  await write("stdout", `${made.code}\n`);
  await complain(
    `It works once, until ${made.expiresAt}: EXECENV_DEVICE_CODE=CODE execenv device enroll ${flags.hub} --root DIR`,
  );
}

export async function list(flags: RemoteFlags): Promise<void> {
  const found = await valueOf(() => hubOf(flags).listDevices());
  const rows = found.devices.map((device) => COLUMNS.map((column) => device[column]));
  await write("stdout", flags.json ? toJson(found) : table(["ID", "STATUS", "OWNER", "NAME", "ROOT"], rows));
  for (const id of found.damaged) await complain(`The record of ${show(id)} is damaged. Restore it, or revoke it.`);
}

export function revoke(deviceId: string, flags: RemoteFlags): Promise<void> {
  return valueOf(() => hubOf(flags).revoke(deviceId));
}

export function bind(rootSessionId: string, deviceId: string, flags: RemoteFlags): Promise<void> {
  return valueOf(() => hubOf(flags).bind(rootSessionId, deviceId));
}

export function unbind(rootSessionId: string, flags: RemoteFlags): Promise<void> {
  return valueOf(() => hubOf(flags).unbind(rootSessionId));
}
