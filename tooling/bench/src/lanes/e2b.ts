import { unwrap } from "@execenv/core";
import { createE2bEnv } from "@execenv/e2b";
import { startE2b } from "@execenv/lab";
import { Sandbox } from "e2b";
import type { Client } from "./client.ts";
import type { Lane } from "./lane.ts";

function clientBySdk({ commands, files }: Sandbox): Client {
  return {
    exec: (text) => commands.run(text),
    read: (path) => files.read(path, { format: "bytes" }),
    write: (path, content) => files.write(path, new Uint8Array(content).buffer),
    size: async (path) => (await files.getInfo(path)).size,
    list: async (path) => (await files.list(path)).map(({ name }) => name),
  };
}

/** The SDK already makes each call in one request on a warm connection, so there is nothing to tune. */
export const e2b: Lane = {
  name: "e2b",
  async open(rig, route) {
    const server = await startE2b();
    rig.own(server, () => server.stop());
    const url = `http://127.0.0.1:${await rig.portBy(route, server.port)}`;
    const access = { apiKey: server.apiKey, apiUrl: url, sandboxUrl: url };
    const env = await rig.connected(createE2bEnv(access));
    const sandbox = await Sandbox.connect(unwrap(await env.connect()).sandboxId as string, { ...access, debug: false });
    return { env, usual: { name: "E2B's SDK", client: clientBySdk(sandbox) } };
  },
};
