import type { OptionSchema } from "./lane-type.ts";

export const e2b: OptionSchema = {
  options: {
    template: "string",
    sandboxId: "string",
    apiKey: "string",
    domain: "string",
    apiUrl: "string",
    sandboxUrl: "string",
    labels: "variables",
    network: "string",
    lifetimeMs: "number",
    keepAliveMs: "number",
  },
};
