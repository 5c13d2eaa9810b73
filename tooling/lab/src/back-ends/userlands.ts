import { bootTarget } from "../boxes/target.ts";
import { USERLANDS } from "../boxes/userlands.ts";
import { install } from "../programs/install.ts";
import type { BackEnd, LabLane } from "./back-end.ts";

export const userlands: BackEnd = {
  lanes: USERLANDS,
  install,
  async start(onBox) {
    const lanes: Record<string, LabLane> = {};
    for (const userland of USERLANDS) {
      // The conformance suite's test server needs perl. dash-gnu gets none, to remain a target that cannot forward
      // ports.
      const { target, box } = await bootTarget({ userland, with: userland === "bash-no-setsid" ? ["perl"] : [] });
      onBox(box);
      lanes[userland] = { type: "command", options: { argv: target.argv, cwd: target.cwd } };
    }
    return { lanes };
  },
};
