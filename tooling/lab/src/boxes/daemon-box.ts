import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { dirname } from "node:path";
import { helperScript, labFolder, shellScript } from "../folders.ts";
import { isTestRun } from "../needs/declared.ts";
import { listenOnFreePort } from "../network/loopback.ts";
import { type Box, spawnNodeIn, startBox } from "./box.ts";
import { layOutControl, writeInto } from "./root-tree.ts";

/** Where a daemon box, or the device's box, sees its own files. */
export const INSIDE = "/run/lab";

export interface DaemonPlan {
  /** Folders of programs, which appear in the box's folder under these names. */
  programs: { debian?: string; conda?: string };
  /** The files of `config`. An object is written as JSON, which is also YAML. */
  config: Record<string, string | object>;
  prepare?: (folder: string) => Promise<void>;
}

/**
 * Runs `shell/NAME.sh` in a box that has a network of its own with no route out. It sees the machine's files, so that
 * containers can mount them, but has its own `/run`, `/var/lib` and `/var/log`.
 */
export function startDaemonBox(name: string, { programs, config, prepare }: DaemonPlan): Promise<Box> {
  const logs = labFolder("logs", name);
  rmSync(logs, { recursive: true, force: true });
  mkdirSync(logs, { recursive: true, mode: 0o700 });
  return startBox(name, async (folder) => {
    layOutControl(folder);
    for (const [file, content] of Object.entries(config)) {
      writeInto(folder, `config/${file}`, typeof content === "string" ? content : JSON.stringify(content));
    }
    await prepare?.(folder);
    const folders = Object.entries({ ...programs, logs, shell: dirname(shellScript(name)) }).flat();
    // These halve the idle CPU of the daemons, which are Go programs. The benchmark must measure them as users run them.
    const tuning = isTestRun() ? ["GOMAXPROCS=1", "GOGC=400"] : [];
    return { init: ["env", ...tuning, "sh", shellScript("boot-daemons"), name, ...folders] };
  });
}

/** Returns a port on this machine's loopback that is forwarded to `innerPort` in the box for as long as the box lives. */
export async function routeInto(box: Box, innerPort: number): Promise<number> {
  const server = createServer();
  const port = await listenOnFreePort(server);
  try {
    await startHelper(box, "relay", [innerPort], (helper) => helper.send("listen", server));
    return port;
  } finally {
    server.close();
  }
}

/** Runs a program of `src/helpers` in the box's network for as long as the box lives, and waits for its "ready" message. */
export async function startHelper(
  box: Box,
  name: string,
  args: (string | number)[],
  onSpawn?: (helper: ChildProcess) => void,
): Promise<void> {
  const helper = spawnNodeIn(box, [helperScript(name), ...args.map(String)], { network: true });
  onSpawn?.(helper);
  const ready = await Promise.race([once(helper, "message").then(() => true), once(helper, "exit").then(() => false)]);
  if (!ready) throw new Error(`The lab's ${name} did not start. Is tooling/lab built? See also ${labFolder("logs")}`);
  helper.disconnect();
  helper.unref();
}
