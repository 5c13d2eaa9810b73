import type { OptionSchema } from "./lane-type.ts";

export const device: OptionSchema = {
  options: {
    hub: ["string", "object"],
    token: "string",
    sessionId: "string",
    rootSessionId: "string",
    sessionCwd: "string",
    parentCwd: "string",
    deviceId: "string",
    owner: "string",
    keepAliveMs: "number",
  },
  required: ["hub"],
};
