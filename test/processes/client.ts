import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { needs, startTarget } from "@execenv/lab";
import { CHECKOUT } from "../root-package.ts";
import { runProgram } from "../run-program.ts";

const IMPORTS = `
  import { execSync, spawn } from "node:child_process";
  import * as fs from "node:fs";
  import { setTimeout as sleep } from "node:timers/promises";
  import { unwrap } from "@execenv/core";
  import { createHostEnv } from "@execenv/host";
  import { createCommandEnv } from "@execenv/posix";`;

/** How a client makes an env on its own machine. */
export const LOCAL_ENVS = { "the host": "createHostEnv()", "the engine": 'createCommandEnv({ argv: ["env"] })' };

/** Runs `body` in a new Node process, which the command line `wrapper` starts, and gives what it returns. */
export async function runClient(wrapper, body) {
  const program = `${IMPORTS} console.log(JSON.stringify(await (async () => { ${body} })())); process.exit();`;
  const argv = [...wrapper, process.execPath, "--input-type=module", "-e", program];
  return JSON.parse(await runProgram(argv, { cwd: CHECKOUT, timeout: 50_000, killSignal: "SIGKILL" }));
}

/** A wrapper that gives private PID and mount namespaces and their /proc, and runs shell text that starts "$@". */
export function inNamespace(context, text = '"$@"') {
  needs(context, "root");
  return ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", `${text}; exit`, "sh"];
}

/** Shell text for such a namespace. */
export const HIDE_BASH = 'mount --bind /dev/null "$(command -v bash)"';

/** Shell text that gives such a namespace BusyBox as its only shell, as Alpine has. It keeps files in `folder`. */
export async function busyBoxAsSh(context, folder) {
  needs(context, "target");
  await using target = await startTarget({ userland: "busybox" });
  copyFileSync(target.outside("/usr/bin/busybox"), join(folder, "busybox"));
  const layer = `mkdir ${folder}/bin && ln -s ${folder}/busybox ${folder}/bin/sh`;
  return `${layer} && mount -t overlay -o lowerdir=${folder}/bin:/usr/bin overlay /usr/bin && ${HIDE_BASH}`;
}
