import type { Options } from "../config/options.ts";
import type { Traits } from "./lane-type.ts";
import { entriesOf, touchesCwd } from "./workspaces.ts";

export const docker: Traits = {
  options: {
    image: "string",
    container: "string",
    dockerHost: "string",
    context: "string",
    keepAliveMs: "number",
    user: ["string", "number"],
    pull: "string",
    auth: "any",
    onPullProgress: "any",
    pullIdleTimeoutMs: "number",
    mounts: "any",
    cache: "any",
    network: "string",
    resources: "any",
    readOnlyRoot: "boolean",
    runtime: "string",
    labels: "variables",
    createOptions: "any",
  },
  fields: {
    resources: () => ({ pids: "number" }),
    auth: () => ({ username: "string", password: "string" }),
    mounts: ({ type }) => ({
      source: type === "bind" ? "localPath" : "string",
      readOnly: "boolean",
      noexec: "boolean",
    }),
  },
  attachOption: "container",
  cacheKeys: ["path"],
  scratchpad: "tmp",
  ownsWorkspace({ container, cwd, mounts, cache, createOptions }) {
    const { Mounts, Binds, VolumesFrom } = Object(Object(createOptions).HostConfig) as Options;
    const lasting = [
      ...entriesOf(mounts)
        .filter(({ source }) => source)
        .map(({ target }) => target),
      ...entriesOf(Mounts)
        .filter(({ Source }) => Source)
        .map(({ Target }) => Target),
      ...(Array.isArray(Binds) ? Binds : []).map((bind) => String(bind).split(":")[1]),
      ...entriesOf(cache && [cache]).map(({ path }) => path),
    ];
    return container === undefined && entriesOf(VolumesFrom).length === 0 && !touchesCwd(lasting, cwd);
  },
};
