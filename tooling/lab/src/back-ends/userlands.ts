import { bootTarget } from "../boxes/target.ts";
import { USERLANDS } from "../boxes/userlands.ts";
import { install } from "../programs/install.ts";
import type { BackEnd, LabLane } from "./back-end.ts";

export const userlands: BackEnd = {
  lanes: USERLANDS,
  install,
  async start(own) {
    const lanes: Record<string, LabLane> = {};
    for (const userland of USERLANDS) {
      // The suite's server needs it. dash-gnu stays a target on which no port can be forwarded.
      const { target, box } = await bootTarget({ userland, with: userland === "bash-no-setsid" ? ["perl"] : [] });
      own(box);
      lanes[userland] = { type: "command", options: { argv: target.argv, cwd: target.cwd } };
    }
    return { lanes };
  },
};
