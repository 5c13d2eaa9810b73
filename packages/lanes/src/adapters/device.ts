import type { Traits } from "./lane-type.ts";

export const device: Traits = {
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
  scratchpad: "tmp",
  // Beside a device's id, a session would have to be bound to it.
  sessionOptions: (sessionId, options) => ((options.deviceId ?? options.sessionId) === undefined ? { sessionId } : {}),
};
