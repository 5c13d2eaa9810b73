import { expect, test } from "vitest";
import { restoreJobs, saveJobs } from "../src/background/saved-jobs.ts";

/** As the first release wrote it. Suspended sandboxes hold such notes, so it must stay readable. */
const VERSION_1 =
  '{"version":1,"jobs":[{"id":"bg-1","command":["sleep","9"],"polled":{"stdout":4,"stderr":0},"backend":{"pids":["7","8"]}}]}';

function read(note) {
  const warnings = [];
  const commands = { restoreBackground: (_id, saved) => ({ save: () => saved }) };
  return { jobs: restoreJobs({ note, commands }, { warn: (line) => warnings.push(line) }), warnings };
}

test("a note of version 1 gives its jobs back whole", () => {
  const { jobs, warnings } = read(VERSION_1);
  expect([saveJobs(jobs), warnings]).toEqual([VERSION_1, []]);
});

test.for([
  ["is cut short", VERSION_1.slice(0, -9)],
  ["is of a later version", VERSION_1.replace(":1,", ":2,")],
  ["names a path as an id", VERSION_1.replace("bg-1", "../x")],
])("a note that %s costs the list of jobs, with a warning that quotes no command", ([, note]) => {
  const { jobs, warnings } = read(note);
  expect([jobs, warnings]).toEqual([[], [expect.stringContaining("cannot be listed")]]);
  expect(warnings[0]).not.toContain("sleep");
});
