import { once } from "node:events";
import { promisify } from "node:util";
import type { Command } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { execa } from "execa";
import type { Client, ClientChannel } from "ssh2";
import type { Benchmark } from "../benchmark.ts";
import { compare, DELAYED_CALLS, QUICK_CALLS, trial } from "../compare.ts";
import { checkEcho, ECHO, echoTrial } from "./echo.ts";

async function execBySsh2(client: Client, command: string) {
  const channel = await promisify<string, ClientChannel>(client.exec.bind(client))(command);
  const output = { stdout: "", stderr: "" };
  channel.on("data", (data: Buffer) => (output.stdout += data.toString()));
  channel.stderr.on("data", (data: Buffer) => (output.stderr += data.toString()));
  const [exitCode]: unknown[] = await once(channel, "close");
  return { ...output, exitCode };
}

export const sshExec: Benchmark[] = [
  {
    name: "ssh: exec, against node-ssh",
    peer: "node-ssh",
    figure: "speed",
    target: { atLeast: 10, unit: "×" },
    note: "node-ssh is slow on loopback only because it leaves Nagle's algorithm on. ssh2 with setNoDelay is the like-for-like peer.",
    async measure(rig) {
      const client = await rig.nodeSsh("loopback");
      const peer = trial(
        () => client.execCommand(ECHO, { noTrim: true }),
        ({ code, ...output }) => checkEcho({ ...output, exitCode: code }),
      );
      return compare(echoTrial(await rig.sshEnv("loopback")), peer, DELAYED_CALLS);
    },
  },
  {
    name: "ssh: exec, against ssh2",
    peer: "ssh2, setNoDelay",
    figure: "time",
    target: { atMost: 1.25, unit: "×" },
    async measure(rig) {
      const client = await rig.ssh2("loopback");
      const peer = trial(() => execBySsh2(client, ECHO), checkEcho);
      return compare(echoTrial(await rig.sshEnv("loopback")), peer, QUICK_CALLS);
    },
  },
];

// As ours does, execa gives the command no stdin and leaves the output whole.
const LIKE_OURS = { stdin: "ignore", stripFinalNewline: false } as const;

function againstExeca(kind: string, command: Command, peer: () => Promise<Parameters<typeof checkEcho>[0]>): Benchmark {
  return {
    name: `host: exec of ${kind}`,
    peer: "execa",
    figure: "time",
    target: { atMost: 1, unit: "×" },
    async measure(rig) {
      return compare(echoTrial(await rig.connected(createHostEnv()), command), trial(peer, checkEcho), QUICK_CALLS);
    },
  };
}

export const hostExec: Benchmark[] = [
  againstExeca("an argv", ["echo", "ok"], () => execa("echo", ["ok"], LIKE_OURS)),
  againstExeca("shell text", ECHO, () => execa(ECHO, { ...LIKE_OURS, shell: "/bin/bash" })),
];
