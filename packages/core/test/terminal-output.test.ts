import { expect, test } from "vitest";
import { encodeName } from "../src/paths/names.ts";
import { createMarker, TerminalOutput } from "../src/terminal/output.ts";

test("only what lies between the start and a whole report of the exit is output, however it is chunked", () => {
  const marker = createMarker();
  const report = (words) => `${marker}${words} .\r\n`;
  const cutShort = `${marker}EXIT 13\r\n`;
  const wire = encodeName(
    `banner${report("READY 7")}\r\n${report("STARTED 8")}sho${report("ALIVE")}wn${cutShort}${report("EXIT 130")}late${report("EXIT 130")}`,
  );
  for (let size = 1; size <= wire.length; size++) {
    let output = "";
    const reports = [];
    const terminal = new TerminalOutput(marker, {
      output: (bytes) => (output += bytes),
      report: (...it) => reports.push(it.join()),
    });
    for (let start = 0; start < wire.length; start += size) terminal.push(wire.subarray(start, start + size));
    expect({ output, reports }).toEqual({ output: "shown", reports: ["READY,7", "STARTED,8", "EXIT,130"] });
  }
});
