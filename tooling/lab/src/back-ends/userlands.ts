import { install } from "../install.ts";
import { bootTarget } from "../target.ts";
import { USERLANDS } from "../userlands.ts";
import type { BackEnd, LabLane } from "./back-end.ts";

export const userlands: BackEnd = {
  lanes: USERLANDS,
  install,
  async start(own) {
    const lanes: Record<string, LabLane> = {};
    for (const userland of USERLANDS) {
      const { target, box } = await bootTarget({ userland });
      own(box);
      lanes[userland] = { type: "command", options: { argv: target.argv, cwd: target.cwd } };
    }
    return { lanes };
  },
};
