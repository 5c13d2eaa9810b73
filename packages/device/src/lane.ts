import type { LaneDeclaration } from "@execenv/core/internal";
import { type DeviceOptions, deviceOptionRules } from "./env/options.ts";

export const lane: LaneDeclaration<DeviceOptions> = {
  options: deviceOptionRules,
  variables: {},
  scratchpad: "tmp",
  // A lane that names a device gets no session id, since the session would have to be bound to that device.
  sessionOptions: (sessionId, options) => ((options.deviceId ?? options.sessionId) === undefined ? { sessionId } : {}),
};
