import { Duplex } from "node:stream";
import type { EnvError } from "@execenv/core";
import { errorCode, failure, spawnProgram } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { Address } from "./address.ts";

type SshAddress = Extract<Address, { protocol: "ssh" }>;

const MAX_STDERR = 2000;
const ERROR_CODES_BY_STDERR: readonly (readonly [RegExp, string])[] = [
  [/HOST IDENTIFICATION HAS CHANGED|REVOKED HOST KEY/, "host_key_changed"],
  [/Host key verification failed/, "host_key_unknown"],
  [/Permission denied|Too many authentication failures/i, "auth_failed"],
];

/** Connects to a remote daemon through the `ssh` program, as the `docker` command does. `ssh` checks the host key. */
export function openSshTunnel(address: SshAddress, keepAliveMs: number): Duplex {
  // Start ssh in a new POSIX session, so that it survives Ctrl-C and can still carry the clean-up requests.
  const child = spawnProgram("ssh", sshArguments(address, keepAliveMs), { detached: process.platform !== "win32" });
  let stderr = "";
  const tunnel = new Duplex({
    read: () => void child.stdout.resume(),
    // Ignore write errors. ssh exits in that case, and its stderr gives the reason.
    write: (chunk: Buffer, _encoding, done) => void child.stdin.write(chunk, () => done()),
    final: (done) => void child.stdin.end(() => done()),
    destroy(error, done) {
      for (const stream of child.stdio) stream?.destroy();
      child.kill();
      done(error);
    },
  });
  child.stdin.on("error", () => {});
  child.stdout.on("data", (chunk: Buffer) => tunnel.push(chunk) || child.stdout.pause());
  child.stderr.on("data", (chunk: Buffer) => (stderr = (stderr + chunk.toString()).slice(-MAX_STDERR)));
  child.on("error", (cause) => {
    tunnel.destroy(
      permanentFailure("no_daemon", `${address.url} needs the ssh program, which did not start (${errorCode(cause)}).`),
    );
  });
  child.on("close", (status) => (status === 0 ? tunnel.push(null) : tunnel.destroy(sshFailure(address, stderr))));
  // Node's HTTP agent and `sendRequest` call these methods of a socket.
  return Object.assign(tunnel, { ref() {}, setNoDelay() {} });
}

function sshArguments({ host, port, user, socketPath }: SshAddress, keepAliveMs: number): string[] {
  const login = [...(user ? ["-l", user] : []), ...(port ? ["-p", port] : [])];
  const settings = ["-T", "-o", "BatchMode=yes", "-o", `ServerAliveInterval=${Math.ceil(keepAliveMs / 1000)}`];
  const command = ["docker", ...(socketPath ? [`--host=unix://${socketPath}`] : []), "system", "dial-stdio"];
  return [...login, ...settings, "--", host, ...command];
}

function sshFailure({ url }: SshAddress, stderr: string): EnvError {
  const lastLines = stderr.trim().split(/\r?\n/).slice(-2).join(" ") || "ssh exited with no message.";
  const message = `Cannot reach the Docker daemon at ${url}: ${lastLines} "docker version" must work there, by ssh, with no prompt.`;
  const code = ERROR_CODES_BY_STDERR.find(([pattern]) => pattern.test(stderr))?.[1];
  return code ? failure(code, message) : failure("connect_failed", message, { reason: "no_daemon" });
}
