import { bindMounts, hasUnknownMounts, mountsOf, withReadOnlyMounts } from "./docker-mounts.ts";
import type { Traits } from "./lane-type.ts";
import { touchesCwd } from "./workspaces.ts";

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
  bindMounts,
  hasUnknownMounts,
  withReadOnlyMounts,
  ownsWorkspace(options) {
    const lasting = mountsOf(options).flatMap(({ source, target }) => (source ? [target] : []));
    return !hasUnknownMounts(options) && !touchesCwd(lasting, options.cwd);
  },
};
