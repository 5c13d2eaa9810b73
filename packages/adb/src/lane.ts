import type { LaneDeclaration } from "@execenv/core/internal";
import { type AdbOptions, adbOptionRules } from "./options.ts";

export const lane: LaneDeclaration<AdbOptions> = {
  options: adbOptionRules,
  variables: {
    settings: ["ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS", "ANDROID_ADB_SERVER_PORT", "ANDROID_SERIAL"],
  },
  scratchpad: "none",
};
