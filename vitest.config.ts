import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { IS_THOROUGH } from "./test/extent.ts";

/**
 * How many files run at a time, chosen for two cores. The heavy files run first, and then all others. With more workers,
 * tests that depend on timers get too little CPU. To try other numbers: `EXECENV_TEST_WORKERS=3,6 npm test`.
 */
const [HEAVY_WORKERS = 2, LIGHT_WORKERS = 4] = process.env.EXECENV_TEST_WORKERS?.split(",").map(Number) ?? [];

/** Each of these files can keep two cores busy by itself. */
const HEAVY = [
  "test/conformance/!(faults).test.ts",
  "test/*/{docs,install,newest-e2b,other-nodes,example-adapter}.test.ts",
];

/**
 * The order in which files start: the longest first, which vitest cannot tell from their size. Files that use containers
 * run next to each other, because Linux gives a whole box of the lab as much CPU as one POSIX session, and the tests of
 * the host lane start dozens of those.
 */
const ORDER = [
  /conformance\/(docker|k8s)\./,
  /\/(packages\/(docker|k8s)\/|test\/docs\/docs\.)/,
  /conformance\/ssh\.|other-nodes/,
  /conformance\/(e2b|adb|device|userlands)\./,
  /\/test\/(newest-e2b|install|sessions|frameworks|command|differential)\/|\/apps\/cli\//,
  /./,
];

/** These files mostly wait for leases and timeouts. They are spread among the others, which use the CPU meanwhile. */
const IDLE = [
  /\/test\/(leases|suspend|stress)\/|conformance\/faults\./,
  /\/(pool|s3|lifetime|background-processes|(silent-)?(link|connection))\.test\.ts$/,
  /\/packages\/ssh\/test\/(env|transport|terminal)\./,
];
const FILES_BETWEEN_IDLE_FILES = 3;

const rankOf = ({ moduleId }: TestSpecification): number => ORDER.findIndex((pattern) => pattern.test(moduleId));
const isIdle = ({ moduleId }: TestSpecification): boolean => IDLE.some((pattern) => pattern.test(moduleId));

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const sorted = (await super.sort(files)).toSorted((left, right) => rankOf(left) - rankOf(right));
    const heavy = sorted.filter((file) => file.project.name === "heavy");
    const light = sorted.filter((file) => !heavy.includes(file) && !isIdle(file));
    const idle = sorted.filter((file) => !heavy.includes(file) && isIdle(file));
    const mixed = idle.flatMap((file) => [...light.splice(0, FILES_BETWEEN_IDLE_FILES), file]);
    return [...heavy, ...mixed, ...light];
  }
}

/** Tests of the lab's own servers and their life cycle. They run only on request, since all other tests use those too. */
const LAB_TESTS = ["tooling/lab/test/{adb,borrowing,boxes,docker,docker-life-cycle,k8s,life-cycle,s3}.test.ts"];

/** The settings of every run, including runs that have their own configuration file. */
export const common = {
  // Built packages run as users run them, and not through vitest's slower transform.
  server: { deps: { external: [/\/(packages|tooling)\/[^/]+\/dist\//] } },
  maxWorkers: HEAVY_WORKERS,
  testTimeout: 60_000,
  hookTimeout: 60_000,
  // On a busy machine, one call can take longer than the default second.
  expect: { poll: { timeout: 15_000 } },
};

export default defineConfig({
  test: {
    globalSetup: ["tooling/lab/src/global-setup.ts"],
    sequence: { sequencer: LongestFirst },
    projects: [
      { test: { ...common, name: "heavy", include: HEAVY, sequence: { groupOrder: 1 } } },
      {
        test: {
          ...common,
          name: "light",
          include: [
            "{packages,apps,tooling}/*/test/**/*.test.ts",
            "test/**/*.test.ts",
            "test/stress/target-faults.stress.ts",
          ],
          exclude: [...HEAVY, ...(IS_THOROUGH ? [] : LAB_TESTS)],
          maxWorkers: LIGHT_WORKERS,
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
});
