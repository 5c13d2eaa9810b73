import { backEndsFor } from "./needs/demand.ts";
import { failureVariable } from "./needs/unavailable.ts";
import { installed } from "./programs/install.ts";
import { withdraw } from "./state/lanes-file.ts";
import { down, up } from "./state/life-cycle.ts";
import { removeRecord } from "./state/records.ts";

/** The part of vitest's `TestProject` that names the files of this run. */
interface Project {
  vitest: { state: { getPaths(): string[] } };
}

/** vitest's global setup: starts the back ends that this run needs, for this run only, or records why it cannot. */
export default async function setUpLab(project?: Project): Promise<(() => Promise<void>) | undefined> {
  // Last, so that the lab's ssh and ssh-keygen serve only where the machine has none.
  process.env.PATH = `${process.env.PATH}:${installed("launchers")}`;
  const started: string[] = [];
  // One by one, so that a back end which fails takes no other with it.
  for (const name of backEndsFor(project?.vitest.state.getPaths() ?? [])) {
    try {
      started.push(...(await up([name], { stay: false })));
    } catch (error) {
      process.env[failureVariable(name)] = (error as Error).message;
    }
  }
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
