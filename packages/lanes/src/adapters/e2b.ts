import type { Traits } from "./lane-type.ts";

export const e2b: Traits = {
  options: {
    template: "string",
    sandboxId: "string",
    apiKey: "string",
    domain: "string",
    apiUrl: "string",
    sandboxUrl: "string",
    labels: "variables",
    network: "string",
    publicPorts: "boolean",
    lifetimeMs: "number",
    keepAliveMs: "number",
  },
  attachOption: "sandboxId",
  scratchpad: "tmp",
  ownsWorkspace: ({ sandboxId }) => sandboxId === undefined,
};
