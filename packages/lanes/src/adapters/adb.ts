import type { OptionSchema } from "./lane-type.ts";

export const adb: OptionSchema = { options: { serial: "string", server: "string", keepAliveMs: "number" } };
