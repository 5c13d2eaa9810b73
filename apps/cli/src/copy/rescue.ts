import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type EnvError, unwrap } from "@execenv/core";
import { messageOf, show } from "@execenv/core/adapter";
import { createHostEnv } from "@execenv/host";
import type { LaneEnv } from "@execenv/lanes";
import { Loss } from "../process/exit.ts";
import { copyFolder } from "./copy-folder.ts";

/** The sandbox ends with this process, so what could not be saved is brought here first. */
export async function rescue(env: LaneEnv, failure: EnvError): Promise<Loss> {
  const isWorthCopying = failure.code !== "environment_lost" && !["bytes", "entries"].includes(failure.reason ?? "");
  const folder = isWorthCopying ? await copyHere(env).catch(() => undefined) : undefined;
  await env.destroy();
  const fate = folder
    ? `What could be read of it is in ${show(folder)} on this machine.`
    : "Its latest changes are lost.";
  return new Loss(
    `Session ${show(env.session?.id)} was not saved. ${fate} The cause: ${messageOf(failure.cause ?? failure)}`,
  );
}

async function copyHere(env: LaneEnv): Promise<string> {
  unwrap(await env.listDir("."));
  const path = await mkdtemp(join(tmpdir(), "execenv-unsaved-"));
  await using here = createHostEnv();
  await copyFolder({ env, path: "." }, { env: here, path }, {});
  return path;
}
