import { deviceEnv } from "../hub.ts";
import type { Lane } from "./lane.ts";

/** Nothing else speaks to its executor, so it has no peer. */
export const device: Lane = { name: "device", open: async (rig, route) => ({ env: await deviceEnv(rig, route) }) };
