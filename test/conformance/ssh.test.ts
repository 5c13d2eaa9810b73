import { registerLanes } from "./shared-lanes.ts";
import { registerSlowCases } from "./slow.ts";

registerLanes("ssh");
registerSlowCases("ssh");
// The host's slow cases run here, because they would disturb its other cases in the process of host.test.ts.
registerSlowCases("host");
