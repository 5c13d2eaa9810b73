import { constants } from "node:os";
import { parseArgs } from "node:util";
import { judge, type Outcome } from "./benchmark.ts";
import { LANE_RUNS, SECTIONS } from "./catalogue.ts";
import { AIMS, findingsOf } from "./lanes/aims.ts";
import { measureLane } from "./lanes/measure.ts";
import { formatLanes } from "./lanes/tables.ts";
import { writeLanes, writeSection } from "./pages.ts";
import { describeMachine, formatOutcomes, type Report } from "./report.ts";
import { Rig } from "./rig.ts";

const fullName = (section: string, { name }: { name: string }): string => `${section}/${name}`;
const NAMES = Object.entries({ lanes: LANE_RUNS, ...SECTIONS }).flatMap(([section, rows]) =>
  rows.map((row) => fullName(section, row)),
);

const USAGE = `Usage: npm run bench -- [--json] [--write] [part of a name…]
--write puts each section that has run whole, with no failure, into docs/benchmarks.md.
Runs the benchmarks whose names have every given part:
${NAMES.map((name) => `  ${name}`).join("\n")}`;

async function main(): Promise<number> {
  const { values, positionals } = parseArgs({
    options: { json: { type: "boolean" }, write: { type: "boolean" }, help: { type: "boolean" } },
    allowPositionals: true,
  });
  if (values.help) {
    console.log(USAGE);
    return 0;
  }
  const chosen = NAMES.filter((name) => positionals.every((part) => name.toLowerCase().includes(part.toLowerCase())));
  if (chosen.length === 0) throw new Error(`No benchmark matches ${JSON.stringify(positionals.join(" "))}.`);
  const machine = describeMachine();

  /** Measures a section's chosen rows, each on a rig of its own, and then prints and writes them. */
  async function runSection<Row extends { name: string }, Result extends object>(
    section: string,
    rows: Row[],
    measure: (row: Row, rig: Rig) => Promise<Result>,
    format: (results: Result[], machine: string) => string,
    write = (results: Result[], _machine: string): void => writeSection(section, format(results, machine)),
  ): Promise<Result[]> {
    const results: Result[] = [];
    for (const row of rows) {
      const at = chosen.indexOf(fullName(section, row));
      if (at < 0) continue;
      console.error(`[${at + 1}/${chosen.length}] ${chosen[at]}`);
      const rig = new Rig();
      results.push(await measure(row, rig));
      await rig.close();
    }
    if (results.length === 0) return results;
    if (!values.json) console.log(`${format(results, machine)}\n`);
    if (!values.write) return results;
    if (results.length === rows.length && !results.some((result) => "error" in result)) write(results, machine);
    else console.error(`The section ${section} is not written, since a row has failed or was left out.`);
    return results;
  }

  const lanes = await runSection(
    "lanes",
    LANE_RUNS,
    ({ lane, route }, rig) => measureLane(lane, route, rig),
    formatLanes,
    writeLanes,
  );
  const outcomes: Outcome[] = [];
  for (const [section, rows] of Object.entries(SECTIONS))
    outcomes.push(...(await runSection(section, rows, judge, formatOutcomes)));

  if (values.json) console.log(JSON.stringify({ version: 1, machine, lanes, outcomes } satisfies Report, undefined, 2));
  const verdicts = [...outcomes, ...AIMS.flatMap((aim) => findingsOf(aim, lanes))];
  return verdicts.every(({ verdict }) => verdict === "met") && !lanes.some(({ error }) => error) ? 0 : 1;
}

// A signal ends the run through process.exit, so that scratch folders are removed. Children end by themselves.
for (const signal of ["SIGINT", "SIGTERM"] as const)
  process.once(signal, () => process.exit(128 + constants.signals[signal]));

process.exitCode = await main().catch((error: Error) => {
  console.error(`${error.message}\n${USAGE}`);
  return 2;
});
