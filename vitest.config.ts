import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/**
 * The longest files start early, though vitest would take them for short by their size. Those that use containers run
 * beside each other: the scheduler gives a whole daemon the time of four sessions, and the other lanes have dozens.
 */
const ORDER = [
  /conformance\/(docker|k8s)\./,
  /\/(packages\/(docker|k8s)\/|test\/(docker|k8s|docs)[.-])/,
  /conformance\/lanes\./,
  /\/test\/(conformance\/|leases|newest|install|other-nodes|example)/,
  /./,
];

const rankOf = ({ moduleId }: TestSpecification): number => ORDER.findIndex((pattern) => pattern.test(moduleId));

class InOrder extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).toSorted((left, right) => rankOf(left) - rankOf(right));
  }
}

export default defineConfig({
  test: {
    include: ["{packages,apps,tooling}/*/test/**/*.test.ts", "test/**/*.test.ts"],
    // Built packages run as users run them, and not through vitest's slower transform.
    server: { deps: { external: [/\/(packages|tooling)\/[^/]+\/dist\//] } },
    globalSetup: ["tooling/lab/src/global-setup.ts"],
    // Tests mostly wait, for timeouts and daemons. With more workers than this, they starve each other.
    maxWorkers: 2,
    sequence: { sequencer: InOrder },
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
