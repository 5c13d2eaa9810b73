import { printable, show } from "@execenv/core/adapter";
import { describeNotice, enrollDevice, runExecutor } from "@execenv/device";
import { toJson } from "../output/format.ts";
import { write } from "../output/write.ts";
import { onInterruption } from "../process/exit.ts";
import { defaultStateDir } from "../process/state-dir.ts";
import { logLine, timestampedLogger } from "./log.ts";
import { unwrapForCli } from "./settings.ts";

export interface EnrollFlags {
  code: string;
  root: string;
  home?: string;
  name?: string;
  state?: string;
  json?: boolean;
}

export interface RunFlags {
  inherit?: string[];
  state?: string;
}

export async function enroll(hub: string, { code, root, home, name, state, json }: EnrollFlags): Promise<void> {
  const stateDir = state ?? defaultStateDir("device");
  const device = await unwrapForCli(() =>
    enrollDevice({ hub, code, workspaceRoot: root, homeDir: home, name, stateDir }),
  );
  if (json) return write("stdout", toJson(device));
  const lines = [
    `Enrolled as ${device.id}, a device of ${show(device.owner)}.`,
    `While "execenv device run" runs, that hub can run anything as you, also outside ${show(root)}.`,
  ];
  await write("stdout", lines.map((line) => `${printable(line)}\n`).join(""));
}

/** Runs the hub's requests on this machine, until a signal arrives or the hub rejects this device. */
export async function run({ inherit, state = defaultStateDir("device") }: RunFlags): Promise<void> {
  const stopped = new AbortController();
  onInterruption(() => stopped.abort());
  await unwrapForCli(() =>
    runExecutor({
      stateDir: state,
      inheritEnv: inherit,
      onCommand: (notice) => logLine("stdout", describeNotice(notice)),
      onAccess: (notice) => logLine("stdout", describeNotice(notice)),
      logger: timestampedLogger,
      abortSignal: stopped.signal,
    }),
  );
}
