import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { IS_THOROUGH } from "./test/extent.ts";

/**
 * The longest files start early, though vitest would take them for short by their size. Those that use containers run
 * beside each other: the scheduler gives a whole box of the lab the time of one session, and the host lane has dozens.
 */
const ORDER = [
  /conformance\/(docker|k8s)\./,
  /\/(packages\/(docker|k8s)\/|test\/(docker|k8s|docs\/docs)\.)/,
  /conformance\/lanes\.|other-nodes/,
  /\/test\/(conformance|leases|newest-e2b|install|sessions|frameworks)\//,
  /./,
];

const rankOf = ({ moduleId }: TestSpecification): number => ORDER.findIndex((pattern) => pattern.test(moduleId));

class InOrder extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).toSorted((left, right) => rankOf(left) - rankOf(right));
  }
}

/** These keep both cores at work by themselves. */
const HEAVY = ["test/conformance/*.test.ts", "test/*/{docs,install,newest-e2b,other-nodes,example-adapter}.test.ts"];

/** These mostly wait, for leases and timeouts, so they run after the others and more at a time. */
const IDLE = [
  "test/{leases,suspend}/*.test.ts",
  "test/stress/target-faults.stress.ts",
  "packages/lanes/test/pool.test.ts",
  "packages/sessions/test/s3.test.ts",
  "packages/{adb,device,e2b}/test/{link,lifetime}.test.ts",
  "packages/posix/test/{background-processes,silent-link}.test.ts",
  "packages/ssh/test/{env,transport,terminal}.test.ts",
];

/** The lab's own servers and their life cycle, on which every other test leans. */
const OF_THE_LAB = ["tooling/lab/test/{adb,borrowing,boxes,docker,docker-life-cycle,k8s,life-cycle,s3}.test.ts"];

/** What every run has, also those with a configuration of their own. */
export const common = {
  // Built packages run as users run them, and not through vitest's slower transform.
  server: { deps: { external: [/\/(packages|tooling)\/[^/]+\/dist\//] } },
  // With more workers than this, tests that work starve each other.
  maxWorkers: 2,
  testTimeout: 60_000,
  hookTimeout: 60_000,
  // On a busy machine, one call can take longer than the default second.
  expect: { poll: { timeout: 15_000 } },
};

export default defineConfig({
  test: {
    globalSetup: ["tooling/lab/src/global-setup.ts"],
    sequence: { sequencer: InOrder },
    projects: [
      { test: { ...common, name: "heavy", include: HEAVY } },
      {
        test: {
          ...common,
          name: "light",
          include: ["{packages,apps,tooling}/*/test/**/*.test.ts", "test/**/*.test.ts"],
          exclude: [...HEAVY, ...IDLE, ...(IS_THOROUGH ? [] : OF_THE_LAB)],
          maxWorkers: 3,
          sequence: { groupOrder: 1 },
        },
      },
      { test: { ...common, name: "idle", include: IDLE, maxWorkers: 4, sequence: { groupOrder: 2 } } },
    ],
  },
});
