import { registerLanes } from "./shared-lanes.ts";
import { registerSlowCases } from "./slow.ts";

registerLanes("device");
registerSlowCases("device");
