import { ConfigError } from "@execenv/core";
import { isRecord } from "@execenv/core/adapter";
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
  checkOverrides({ auth, image }, overrides) {
    const isOtherImage = overrides.image !== undefined && overrides.image !== image;
    if (!isOtherImage || overrides.auth !== undefined || !isRecord(auth) || auth.registry !== undefined) return;
    const message = `open set "image", so the lane's login could go to any registry. Set "auth.registry" to its own.`;
    throw new ConfigError("config.invalid", message, { key: ["auth"] });
  },
  ownsWorkspace(options) {
    const lasting = mountsOf(options).flatMap(({ source, target }) => (source ? [target] : []));
    return !hasUnknownMounts(options) && !touchesCwd(lasting, options.cwd);
  },
};
