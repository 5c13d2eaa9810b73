import { show } from "@execenv/core/adapter";
import { type HubApi, remoteHub } from "@execenv/device";
import { parseDuration } from "../command-line/duration.ts";
import { table, toJson } from "../output/format.ts";
import { printNotice, write } from "../output/write.ts";
import { hubToken, unwrapForCli } from "./settings.ts";

/** The flags of every subcommand that sends a request to a hub. */
export interface RemoteFlags {
  hub: string;
  json?: boolean;
}

export interface InviteFlags extends RemoteFlags {
  owner: string;
  expires?: string;
}

const COLUMNS = ["id", "status", "owner", "name", "workspaceRoot"] as const;

const hubOf = ({ hub }: RemoteFlags): HubApi => remoteHub({ hub, token: hubToken() });

/** Only the invitation code goes to stdout, so that a script can capture it. */
export async function invite(flags: InviteFlags): Promise<void> {
  const expiresInMs =
    flags.expires === undefined ? undefined : parseDuration("--expires", flags.expires, { needsUnit: true });
  const invitation = await unwrapForCli(() => hubOf(flags).invite({ owner: flags.owner, expiresInMs }));
  if (flags.json) return write("stdout", toJson(invitation));
  await write("stdout", `${invitation.code}\n`);
  await printNotice(
    `It works once, until ${invitation.expiresAt}: EXECENV_DEVICE_CODE=CODE execenv device enroll ${flags.hub} --root DIR`,
  );
}

export async function list(flags: RemoteFlags): Promise<void> {
  const found = await unwrapForCli(() => hubOf(flags).listDevices());
  const rows = found.devices.map((device) => COLUMNS.map((column) => device[column]));
  await write("stdout", flags.json ? toJson(found) : table(["ID", "STATUS", "OWNER", "NAME", "ROOT"], rows));
  for (const id of found.damaged) await printNotice(`The record of ${show(id)} is damaged. Restore it, or revoke it.`);
}

export function revoke(deviceId: string, flags: RemoteFlags): Promise<void> {
  return unwrapForCli(() => hubOf(flags).revoke(deviceId));
}

export function bind(rootSessionId: string, deviceId: string, flags: RemoteFlags): Promise<void> {
  return unwrapForCli(() => hubOf(flags).bind(rootSessionId, deviceId));
}

export function unbind(rootSessionId: string, flags: RemoteFlags): Promise<void> {
  return unwrapForCli(() => hubOf(flags).unbind(rootSessionId));
}
