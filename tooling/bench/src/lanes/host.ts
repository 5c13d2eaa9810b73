import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { text as textOf } from "node:stream/consumers";
import { createHostEnv } from "@execenv/host";
import { execa } from "execa";
import type { Client } from "./client.ts";
import type { Lane } from "./lane.ts";

const FILES: Omit<Client, "exec"> = {
  read: (path) => readFile(path),
  write: (path, content) => writeFile(path, content),
  size: async (path) => (await stat(path)).size,
  list: (path) => readdir(path),
};

// As ours does, both give the command no stdin, run it in bash and leave its output whole.
const byExeca: Client["exec"] = (text) =>
  execa(text, { shell: "/bin/bash", stdin: "ignore", stripFinalNewline: false });

const bySpawn: Client["exec"] = async (text) => {
  const child = spawn("/bin/bash", ["-c", text], { stdio: ["ignore", "pipe", "pipe"] });
  const [stdout, stderr] = await Promise.all([textOf(child.stdout), textOf(child.stderr), once(child, "close")]);
  return { exitCode: child.exitCode, stdout, stderr };
};

export const host: Lane = {
  name: "host",
  isLocal: true,
  open: async (rig) => ({
    env: await rig.connected(createHostEnv({ cwd: rig.scratch() })),
    usual: { name: "execa, node:fs", client: { ...FILES, exec: byExeca } },
    tuned: { name: "spawn, node:fs", client: { ...FILES, exec: bySpawn } },
  }),
};
