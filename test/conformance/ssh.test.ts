import { registerLanes } from "./shared-lanes.ts";
import { registerSlowCases } from "./slow.ts";

registerLanes("ssh");
// The slow cases wait for 70 s, so they run in this long file. In host.test.ts they would also disturb the other cases.
for (const lane of ["ssh", "host", "device"]) registerSlowCases(lane);
