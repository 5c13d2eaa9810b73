import { equal } from "node:assert/strict";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { createSshEnv } from "@execenv/ssh";
import { copyTree } from "@execenv/workspace";
import { answer } from "../child.ts";
import { residentMib } from "../resident.ts";
import type { SshOptions } from "../rig.ts";

export interface CopyRequest {
  ssh: SshOptions;
  from: string;
  to: string;
}

export interface CopyCost {
  /** In ms. */
  time: number;
  /** How many MiB the process grew by. */
  memory: number;
}

answer(async ({ ssh, from, to }: CopyRequest): Promise<CopyCost> => {
  await using host = createHostEnv();
  await using env = createSshEnv(ssh);
  for (const each of [host, env]) unwrap(await each.exec("true"));
  const [before, start] = [residentMib("VmRSS"), performance.now()];
  equal(unwrap(await copyTree(host, from, env, to)).complete, true);
  return { time: performance.now() - start, memory: residentMib("VmHWM") - before };
});
