import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { createHostEnv } from "@execenv/host";
import { ask, askAgain } from "../child.ts";
import type { ExecRequest } from "../processes/exec.ts";
import type { Rig } from "../rig.ts";
import type { Client, CommandResult } from "./client.ts";
import type { Lane } from "./lane.ts";

async function clientBy(by: ExecRequest["by"], rig: Rig): Promise<Client> {
  const { child, reply } = ask("exec", { by, text: ":" });
  rig.own(child, () => child.kill());
  await reply;
  return {
    exec: (text) => askAgain<CommandResult>(child, { by, text }),
    read: (path) => readFile(path),
    write: (path, content) => writeFile(path, content),
    size: async (path) => (await stat(path)).size,
    list: (path) => readdir(path),
  };
}

export const host: Lane = {
  name: "host",
  isLocal: true,
  open: async (rig) => ({
    env: await rig.connected(createHostEnv({ cwd: rig.scratch() })),
    usual: { name: "execa, node:fs", client: await clientBy("execa", rig) },
    tuned: { name: "spawn, node:fs", client: await clientBy("spawn", rig) },
  }),
};
