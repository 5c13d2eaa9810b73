import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Box, startBox, stopBox } from "../boxes/box.ts";
import { layOutControl, writeInto } from "../boxes/root-tree.ts";
import { helperScript, shellScript } from "../folders.ts";
import { LOOPBACK } from "../network/loopback.ts";
import { layOutImage } from "./image.ts";
import { type E2bPlan, PORT_FILE, SETTINGS_FILE, type Settings } from "./settings.ts";
import { type E2bFault, type E2bRequest, TAP_PATH } from "./tap.ts";

/** A stand-in for E2B. Give the SDK both URLs, or it will connect to the real service. */
export interface LabE2b {
  apiKey: string;
  apiUrl: string;
  sandboxUrl: string;
  /** The port of both URLs. */
  port: number;
}

/** A private stand-in for E2B, whose requests a test can list and make fail. */
export interface E2bServer extends LabE2b, AsyncDisposable {
  /** Every request so far, in the order of arrival. */
  requests(): Promise<E2bRequest[]>;
  /** Injects a fault into the next matching requests. If two faults match, the earlier one is used up first. */
  failNext(fault: E2bFault): Promise<void>;
  stop(): Promise<void>;
}

const DEFAULT_PLAN: E2bPlan = { createsPerSecond: 1000, maxSandboxes: 500, maxLifetimeMs: 3_600_000 };

/** Starts a private stand-in for E2B. It ends with this process at the latest, and its sandboxes with it. */
export async function startE2b(plan: Partial<E2bPlan> = {}): Promise<E2bServer> {
  const { e2b, box } = await bootE2b(plan, { tapped: true });
  const tap = `${e2b.apiUrl}${TAP_PATH}`;
  const stop = () => stopBox(box.id);
  return {
    ...e2b,
    requests: async () => (await (await fetch(tap)).json()) as E2bRequest[],
    async failNext(fault) {
      const path = fault.path instanceof RegExp ? { source: fault.path.source, flags: fault.path.flags } : fault.path;
      await fetch(tap, { method: "POST", body: JSON.stringify({ ...fault, path }) });
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

export async function bootE2b(
  plan: Partial<E2bPlan>,
  { tapped }: { tapped: boolean },
): Promise<{ e2b: LabE2b; box: Box }> {
  const apiKey = `e2b_${randomBytes(20).toString("hex")}`;
  const settings: Settings = { version: 1, apiKey, plan: { ...DEFAULT_PLAN, ...plan }, tapped };
  const box = await startBox("e2b", (folder) => {
    layOutControl(folder);
    layOutImage(folder);
    writeInto(folder, SETTINGS_FILE, JSON.stringify(settings), 0o600);
    return { init: ["sh", shellScript("e2b"), process.execPath, helperScript("e2b")] };
  });
  const port = Number(readFileSync(join(box.id.folder, PORT_FILE), "utf8"));
  const url = `http://${LOOPBACK}:${port}`;
  return { box, e2b: { apiKey, apiUrl: url, sandboxUrl: url, port } };
}
