import { registerLanes } from "./shared-lanes.ts";

registerLanes("device");
