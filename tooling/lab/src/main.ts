import { BACK_ENDS, obstacleTo, selectBackEnds } from "./back-ends/all.ts";
import { labFolder } from "./folders.ts";
import { lanesFile } from "./state/lanes.ts";
import { down, up } from "./state/life-cycle.ts";
import { isUp } from "./state/records.ts";

const USAGE = `Usage: npm run lab -- up [back end…] | down [back end…] | status [back end…] | install [back end…]
Back ends: ${[...BACK_ENDS.keys()].join(", ")}`;

/** Prints a line for each back end, and returns whether all are up. */
function printStatus(names: string[]): boolean {
  const rows = selectBackEnds(names).map(([name, { lanes }]) => ({ name, lanes, running: isUp(name) }));
  for (const { name, lanes, running } of rows) {
    console.log(`${name.padEnd(10)} ${running ? "up  " : "down"}  ${lanes.join(" ")}`.trimEnd());
  }
  return rows.every(({ running }) => running);
}

/** The given names, or else every back end that this machine can run. Prints why it skips the others. */
function orAllPossible(names: string[]): string[] {
  if (names.length > 0) return names;
  const checked = [...BACK_ENDS].map(([name, backEnd]) => ({ name, obstacle: obstacleTo(backEnd) }));
  for (const { name, obstacle } of checked) if (obstacle !== undefined) console.error(`Skipping ${name}. ${obstacle}`);
  const possible = checked.filter(({ obstacle }) => obstacle === undefined).map(({ name }) => name);
  if (possible.length === 0) throw new Error("This machine can run none of the lab's back ends.");
  return possible;
}

async function main([command, ...names]: string[]): Promise<number> {
  switch (command) {
    case "up":
      await up(orAllPossible(names));
      printStatus(names);
      console.log(`Lanes: ${lanesFile()}`);
      return 0;
    case "down":
      await down(names);
      printStatus(names);
      return 0;
    case "status":
      return printStatus(names) ? 0 : 1;
    case "install":
      await Promise.all(selectBackEnds(orAllPossible(names)).map(([, { install }]) => install()));
      console.log(`Programs: ${labFolder("programs")}`);
      return 0;
    case "--help":
      console.log(USAGE);
      return 0;
    default:
      console.error(USAGE);
      return 2;
  }
}

process.exitCode = await main(process.argv.slice(2)).catch((error: Error) => {
  console.error(error.message);
  return 1;
});
