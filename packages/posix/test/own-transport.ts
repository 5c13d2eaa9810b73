import { execFileSync, spawn } from "node:child_process";
import { createPosixEnv } from "@execenv/posix";

/** Starts a program on a private target, and returns it as a `Channel`. */
export function spawnChannel(target, argv) {
  const child = spawn(target.argv[0], [...target.argv.slice(1), ...argv]);
  const { stdin, stdout, stderr } = child;
  return {
    stdin,
    stdout,
    stderr,
    exited: new Promise((resolve) => child.on("exit", (code) => resolve(code ?? undefined))),
    close: () => [stdin, stdout, stderr].forEach((stream) => stream.destroy()),
  };
}

/** An env whose channels come from `open`, and which ends with the test. `more` overrides fields of its `Provisioned`. */
export function envOnChannels(context, target, { open, ...more }, options = {}) {
  const handle = { version: 1, kind: "own" };
  const provision = async () => ({ transport: { open }, handle, release: async () => {}, ...more });
  const env = createPosixEnv({ kind: "own", provision, cwd: target.cwd, ...options });
  context.onTestFinished(() => env.destroy());
  return env;
}

/** Runs shell text on a private target, without using an env. */
export function runOutside(target, text) {
  return execFileSync(target.argv[0], [...target.argv.slice(1), "sh", "-c", text], { encoding: "utf8", stdio: "pipe" });
}
