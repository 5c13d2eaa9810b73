import { ConfigError } from "@execenv/core";
import { printable, show } from "@execenv/core/adapter";
import { unknownIdProblem } from "./runner/expectations.ts";
import type { ExpectedFailures } from "./types.ts";

/** A file of expected failures, which may speak of several lanes. */
export interface ExpectedFailuresFile {
  /** Those of every lane, and those under this lane's heading. Without a name, only the first. */
  forLane(name?: string): ExpectedFailures;
}

/** The name is all that lies between the outer brackets, so that no character of it needs an escape. */
const HEADING = /^\[(.+)\]$/s;
const ENTRY = /^([^\s#[][^\s#]*)\s*(?:#\s*(.*))?$/s;

/**
 * Reads lines of `id` or `id # reason`. Those after a line `[name]` hold for that lane alone. It throws a `ConfigError`
 * that gives `fileName` and the line, also for an unknown id under a lane that is not run, and for a heading that
 * `isLane` does not know.
 */
export function parseExpectedFailures(
  text: string,
  fileName: string = "expected failures",
  isLane: (name: string) => boolean = () => true,
): ExpectedFailuresFile {
  const entries: { lane: string | undefined; id: string; reason: string }[] = [];
  let lane: string | undefined;
  for (const [index, raw] of text.split("\n").entries()) {
    const line = raw.trim();
    if (line === "" || line.startsWith("#")) continue;
    const invalid = (problem: string): ConfigError =>
      new ConfigError("config.invalid", `${printable(fileName)}:${index + 1}: ${problem}`);
    const [, heading] = HEADING.exec(line) ?? [];
    if (heading !== undefined) {
      if (!isLane(heading))
        throw invalid(`There is no lane ${show(heading)}. Correct the heading, or remove it with its ids.`);
      lane = heading;
      continue;
    }
    const [, id = "", reason = ""] = ENTRY.exec(line) ?? [];
    const problem =
      id === "" ? `Expected "id", "id # reason" or "[lane]", but got ${show(line)}.` : unknownIdProblem(id);
    if (problem) throw invalid(problem);
    entries.push({ lane, id, reason });
  }
  return {
    forLane: (name) =>
      Object.fromEntries(
        entries.filter((each) => each.lane === undefined || each.lane === name).map(({ id, reason }) => [id, reason]),
      ),
  };
}
