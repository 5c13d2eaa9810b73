import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const isLong = ({ moduleId }: TestSpecification): boolean => /test\/conformance\/(lanes|docker|k8s)\./.test(moduleId);

/** vitest takes a small file for a short one, and would end the run with one worker on the longest. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).toSorted((left, right) => Number(isLong(right)) - Number(isLong(left)));
  }
}

export default defineConfig({
  test: {
    include: ["{packages,apps,tooling}/*/test/**/*.test.ts", "test/**/*.test.ts"],
    globalSetup: ["tooling/lab/src/global-setup.ts"],
    // Tests mostly wait, for timeouts and daemons. With more workers than this, they starve each other.
    maxWorkers: 2,
    sequence: { sequencer: LongestFirst },
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
