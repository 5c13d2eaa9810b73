import { BACK_ENDS, obstacleTo } from "./back-ends/all.ts";
import { requireDeclarations } from "./needs/declared.ts";
import { serveStartRequests } from "./needs/start-requests.ts";
import { hideExtraCertificates } from "./programs/extra-certificates.ts";
import { install, installed } from "./programs/install.ts";
import { down, upForThisProcess } from "./state/life-cycle.ts";
import { publishRemaining } from "./state/publish.ts";
import { removeRecord } from "./state/records.ts";
import { namespaceObstacle } from "./system/machine.ts";

/** The part of vitest's `TestProject` that lists the files of this run, and all test files. */
interface Project {
  vitest: { state: { getPaths(): string[] }; globTestSpecifications(): Promise<unknown[]> };
}

/** vitest's global setup: starts each back end when a test first declares it, and stops those at the end of the run. */
export default async function setUpLab({ vitest }: Project): Promise<() => Promise<void>> {
  // Appended, so that the lab's ssh and ssh-keygen are used only if the machine has none.
  process.env.PATH = `${process.env.PATH}:${installed("launchers")}`;
  // Downloaded here, so that no test's timeout covers it. The tests that need the programs report a failure.
  if (namespaceObstacle() === undefined) await install().catch(() => {});
  hideExtraCertificates();
  requireDeclarations();

  const started: string[] = [];
  /** Each back end is started at most once, so that a crash fails the tests and is not hidden by a restart. */
  const attempts = new Map<string, Promise<ReadonlyMap<string, Error>>>();
  function start(names: string[]): Promise<ReadonlyMap<string, Error>> {
    const attempt = upForThisProcess(names, (name) => started.push(name));
    for (const name of names) attempts.set(name, attempt);
    return attempt;
  }

  // An interrupted run gets no teardown. Its boxes stop by themselves, and only their records are left to remove.
  function removeRecords(): void {
    for (const name of started) removeRecord(name);
    if (started.length > 0) publishRemaining();
  }
  process.once("exit", removeRecords);

  // A run of every file needs every back end. Starting them together is faster, and no test has to wait.
  if (vitest.state.getPaths().length === (await vitest.globTestSpecifications()).length) {
    const possible = [...BACK_ENDS].filter(([, backEnd]) => obstacleTo(backEnd) === undefined).map(([name]) => name);
    if (possible.length > 0) await start(possible);
  }
  const server = await serveStartRequests(async (name) => {
    const failures = await (attempts.get(name) ?? start([name]));
    return failures.get(name);
  });

  return async () => {
    server.close();
    await Promise.allSettled(attempts.values());
    process.off("exit", removeRecords);
    if (started.length > 0) await down(started);
  };
}
