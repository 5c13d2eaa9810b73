import { startTarget } from "../boxes/target.ts";
import { USERLANDS } from "../boxes/userlands.ts";
import { install } from "../programs/install.ts";
import type { BackEnd, LabLane } from "./back-end.ts";

export const userlands: BackEnd = {
  lanes: USERLANDS,
  install,
  async start(onBox) {
    const lanes: Record<string, LabLane> = {};
    for (const userland of USERLANDS) {
      // The conformance cases for ports need perl. dash-gnu gets none, so that one target cannot forward ports.
      const { argv, cwd, box } = await startTarget({ userland, with: userland === "bash-no-setsid" ? ["perl"] : [] });
      onBox(box);
      lanes[userland] = { type: "command", options: { argv, cwd } };
    }
    return { lanes };
  },
};
