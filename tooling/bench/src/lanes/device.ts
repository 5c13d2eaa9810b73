import { deviceEnv } from "../hub.ts";
import type { Lane } from "./lane.ts";

/** The device lane has no peer, since no other library speaks its protocol. */
export const device: Lane = { name: "device", open: async (rig, route) => ({ env: await deviceEnv(rig, route) }) };
