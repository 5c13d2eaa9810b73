import { registerLanes } from "./shared-lanes.ts";
import { registerSlowCases } from "./slow.ts";

registerLanes("ssh");
registerSlowCases("ssh");
// In the process of host.test.ts they would disturb the other cases.
registerSlowCases("host");
