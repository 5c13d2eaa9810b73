import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

export async function run([program, ...args], { input = "", ...options } = {}) {
  const child = spawn(program, args, options);
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { exitCode: child.exitCode, stdout, stderr };
}

/** Runs shell text through a lane's options, a target or a server, with no part of execenv in between. */
export function runScript({ argv, configFile }, script) {
  return run([...(argv ?? ["ssh", "-F", configFile, "lab"]), "sh"], { input: script });
}
