import type { OptionSchema } from "./lane-type.ts";

export const docker: OptionSchema = {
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
};
