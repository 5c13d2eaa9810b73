import { installed } from "./install.ts";
import { down, up } from "./life-cycle.ts";
import { removeRecord, withdraw } from "./state.ts";
import { FAILURE_VARIABLE } from "./unavailable.ts";

/** vitest's global setup: starts the back ends that are not up, for this run only, or records why it cannot. */
export default async function setUpLab(): Promise<(() => Promise<void>) | undefined> {
  // Last, so that the lab's ssh and ssh-keygen serve only where the machine has none.
  process.env.PATH = `${process.env.PATH}:${installed("launchers")}`;
  const started = await up([], { stay: false }).catch((error: Error) => {
    process.env[FAILURE_VARIABLE] = error.message;
    return [];
  });
  if (started.length === 0) return undefined;

  // An interrupted run gets no teardown. The boxes then end by themselves, which leaves only their addresses.
  function forget(): void {
    for (const name of started) removeRecord(name);
    withdraw();
  }
  process.once("exit", forget);
  return async () => {
    process.off("exit", forget);
    await down(started);
  };
}
