import type { Traits } from "./lane-type.ts";

export const adb: Traits = {
  options: { serial: "string", server: "string", keepAliveMs: "number" },
  scratchpad: "none",
};
