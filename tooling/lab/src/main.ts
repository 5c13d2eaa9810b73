import { BACK_ENDS, selectBackEnds } from "./back-ends/all.ts";
import { install, installed } from "./install.ts";
import { down, up } from "./life-cycle.ts";
import { isUp, lanesFile } from "./state.ts";

const USAGE = `Usage: npm run lab -- up [back end…] | down [back end…] | status [back end…] | install
Back ends: ${[...BACK_ENDS.keys()].join(", ")}`;

/** Says whether all are up. */
function printStatus(names: string[]): boolean {
  const rows = selectBackEnds(names).map(([name, { lanes }]) => ({ name, lanes, running: isUp(name) }));
  for (const { name, lanes, running } of rows) {
    console.log(`${name.padEnd(10)} ${running ? "up  " : "down"}  ${lanes.join(" ")}`);
  }
  return rows.every(({ running }) => running);
}

async function main([command, ...names]: string[]): Promise<number> {
  switch (command) {
    case "up":
      await up(names, { stay: true });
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
      await install();
      console.log(`Programs: ${installed()}`);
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
