import { ECHO } from "../benchmarks/echo.ts";
import { ask, askAgain } from "../child.ts";
import type { Trial } from "../compare.ts";
import type { Rig, Route } from "../rig.ts";

/** The baseline that no client can beat: an empty round trip for a file call, and that plus a local spawn for a command. */
export async function floorOf(rig: Rig, route: Route): Promise<{ fileCall: Trial; command: Trial }> {
  const roundTrip = await rig.emptyRoundTrip(route);
  const { child, reply } = ask<number>("spawn", ECHO);
  rig.own(child, () => child.kill());
  await reply;
  return { fileCall: roundTrip, command: async () => (await roundTrip()) + (await askAgain<number>(child, ECHO)) };
}
