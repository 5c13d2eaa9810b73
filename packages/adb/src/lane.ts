import type { LaneDeclaration } from "@execenv/core/internal";
import { adbOptionRules } from "./options.ts";

export const lane = {
  options: adbOptionRules,
  variables: {
    settings: ["ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS", "ANDROID_ADB_SERVER_PORT", "ANDROID_SERIAL"],
  },
  scratchpad: "none",
} satisfies LaneDeclaration;
