import { mkdir, open } from "node:fs/promises";
import { dirname, extname } from "node:path";
import {
  type CaseResult,
  createConformance,
  formatJson,
  formatJunit,
  formatResult,
  formatSummary,
  formatTerminal,
} from "@execenv/conformance";
import { unwrap } from "@execenv/core";
import { messageOf, show } from "@execenv/core/adapter";
import type { LaneFlags } from "./configuration.ts";
import { EXIT } from "./exit.ts";
import { withLanes } from "./with-lanes.ts";

const REPORTERS = { terminal: formatTerminal, json: formatJson, junit: formatJunit };
const REPORTER_OF_EXTENSION: Readonly<Record<string, Reporter>> = { ".json": "json", ".xml": "junit" };

type Reporter = keyof typeof REPORTERS;

/** The flags of `execenv conformance`. */
export interface ConformanceFlags extends LaneFlags {
  reporter?: Reporter;
  json?: boolean;
  output?: string;
  filter?: string[];
  slow?: boolean;
}

/** Runs the suite on one lane, and gives the exit code. */
export function conformance(flags: ConformanceFlags): Promise<number> {
  const { lane, output, filter, slow } = flags;
  const reporter = flags.reporter ?? (flags.json ? "json" : REPORTER_OF_EXTENSION[extname(output ?? "")]) ?? "terminal";
  const showsProgress = reporter === "terminal" || output !== undefined;
  const style = { color: process.stdout.isTTY && process.stdout.hasColors() };

  return withLanes(flags, async ({ lanes, abortSignal, stop, print }) => {
    const create = unwrap(await lanes.factory(lane));
    const save = output === undefined ? undefined : await openReport(output);
    // A lane that cannot start is one error, and not a failure of every case.
    await lanes.release(unwrap(await lanes.open(lane, { abortSignal })));

    const printResult = (result: CaseResult): void => void print("stdout", formatResult(result, style)).catch(stop);
    const suite = createConformance({ name: lane ?? lanes.defaultLane, create });
    const report = await suite.run({ filter, slow, abortSignal, onResult: showsProgress ? printResult : undefined });

    await save?.(REPORTERS[reporter](report));
    await print("stdout", showsProgress ? formatSummary(report, style) : REPORTERS[reporter](report));
    return report.ok ? 0 : EXIT.caseFailed;
  });
}

/** Opens the file before the run, so that a bad path fails at once and an old report cannot pass for this run's. */
async function openReport(path: string): Promise<(text: string) => Promise<void>> {
  const fail = (thrown: unknown): never => {
    throw new Error(`Cannot write the report ${show(path)}: ${messageOf(thrown)}`, { cause: thrown });
  };
  await mkdir(dirname(path), { recursive: true }).catch(fail);
  const file = await open(path, "w").catch(fail);
  return (text) =>
    file
      .writeFile(text)
      .finally(() => file.close())
      .catch(fail);
}
