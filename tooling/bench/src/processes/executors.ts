import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { enrollDevice, remoteHub, runExecutor } from "@execenv/device";
import { answer } from "../child.ts";

export interface ExecutorsRequest {
  hub: string;
  token: string;
  folder: string;
  count: number;
}

/** Enrols `count` devices, each with its own key and connection, and replies with their ids once all are online. */
answer(async ({ hub, token, folder, count }: ExecutorsRequest): Promise<string[]> => {
  const admin = remoteHub({ hub, token });
  const ids: string[] = [];
  while (ids.length < count) {
    const { code } = unwrap(await admin.invite({ owner: "bench" }));
    const stateDir = join(folder, `device-${ids.length}`);
    ids.push(unwrap(await enrollDevice({ hub, code, workspaceRoot: folder, stateDir })).id);
    await new Promise((info) => void runExecutor({ stateDir, onCommand() {}, logger: { info } }).then(unwrap));
  }
  return ids;
});
