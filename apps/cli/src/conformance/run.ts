import {
  type CaseResult,
  type ConformanceReport,
  type ConformanceSuite,
  createConformance,
  formatResult,
  formatSummary,
} from "@execenv/conformance";
import { unwrap } from "@execenv/core";
import { EXIT } from "../process/exit.ts";
import { type CommandContext, withLanes } from "../run/with-lanes.ts";
import { openReport, readExpectedFailures } from "./files.ts";
import type { ConformanceFlags } from "./flags.ts";
import { chooseFormat, render } from "./formats.ts";
import { reportToGithub } from "./github.ts";

/** Runs the suite on each lane, and returns the exit code. */
export function conformance(flags: ConformanceFlags): Promise<number> {
  const { output, filter, slow } = flags;
  const named = [...new Set([flags.lane ?? []].flat())];
  const format = chooseFormat(flags, named.length > 1);
  const forGithub = flags.reporter === "github";
  const showsProgress = forGithub || format === "terminal" || output !== undefined;
  const style = { color: process.stdout.isTTY && process.stdout.hasColors() };

  return withLanes(flags, async (context) => {
    const { available, abortSignal, stop, print } = context;
    const names = named.length > 0 ? named : [available.configured.defaultLane];
    const suites = await Promise.all(names.map(async (name) => ({ name, suite: await suiteOf(context, name) })));
    const save = output === undefined ? undefined : await openReport(output, "w");
    const known =
      flags.expectedFailures === undefined
        ? undefined
        : await readExpectedFailures(flags.expectedFailures, available.configured.names);
    // Open each lane once first, so that a lane that cannot start gives one error instead of failing every case.
    for (const name of names) await unwrap(await available.containing(name).open(name, { abortSignal })).destroy();

    const printResult = (result: CaseResult): void => void print("stdout", formatResult(result, style)).catch(stop);
    const options = { filter, slow, abortSignal, onResult: showsProgress ? printResult : undefined };

    // One lane at a time: lanes on the same machine would compete for CPU, and cases that measure time would fail.
    async function runAll(): Promise<ConformanceReport[]> {
      const reports: ConformanceReport[] = [];
      for (const { name, suite } of suites) {
        const report = await suite.run({ ...options, expectedFailures: known?.forLane(name) });
        reports.push(report);
        // Catch the error, so that the report is still saved if stdout is closed.
        if (showsProgress) await print("stdout", formatSummary(report, style)).catch(stop);
      }
      await save?.(render(format, reports));
      return reports;
    }

    const reports = await (forGithub ? reportToGithub(print, runAll) : runAll());
    if (!showsProgress) await print("stdout", render(format, reports));
    return reports.every(({ ok }) => ok) ? 0 : EXIT.caseFailed;
  });
}

async function suiteOf({ available }: CommandContext, name: string | undefined): Promise<ConformanceSuite> {
  return createConformance({ name, create: unwrap(await available.prepareToOpen(name).factory(name)) });
}
