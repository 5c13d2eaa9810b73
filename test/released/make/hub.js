import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { createDeviceEnv, createHub, enrollDevice, runExecutor } from "@execenv/device";
import { newFolder, writeJson, writeTar } from "./output.js";

/** Makes a hub's records and the identities of its two devices. Gives the handle of an env on one of them. */
export async function makeHub() {
  const folder = newFolder();
  const hub = createHub({ store: join(folder, "hub") });
  const server = createServer();
  hub.attach(server);
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${server.address().port}/execenv`;
  async function enroll(state, owner, options) {
    const { code } = unwrap(await hub.invite({ owner }));
    const stateDir = join(folder, state);
    return unwrap(await enrollDevice({ hub: url, code, workspaceRoot: "/tmp", stateDir, ...options }));
  }

  const laptop = await enroll("laptop", "team-a", { name: "Zoë's laptop", homeDir: "/var/tmp" });
  const revoked = await enroll("revoked", "team-b");
  const bindings = { "task-7": laptop.id, "../a b/日本語": laptop.id, "on-revoked": revoked.id };
  for (const [session, device] of Object.entries(bindings)) unwrap(await hub.bind(session, device));
  unwrap(await hub.revoke(revoked.id));
  const invite = unwrap(await hub.invite({ owner: "team-c" }));
  const { devices } = unwrap(await hub.listDevices());

  const stop = new AbortController();
  const executor = { stateDir: join(folder, "laptop"), onCommand() {}, abortSignal: stop.signal };
  await new Promise((info) => void runExecutor({ ...executor, logger: { info } }));
  const env = createDeviceEnv({ hub, sessionId: "task-7" });
  const handle = unwrap(await env.connect());
  await env.destroy();
  stop.abort();
  await hub.close();
  writeTar("hub-and-devices.tar.gz", folder);
  writeJson("hub-and-devices.json", { devices, bindings, invite });
  return handle;
}
