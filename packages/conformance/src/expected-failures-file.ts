import { ConfigError } from "@execenv/core";
import { printable, show } from "@execenv/core/adapter";
import { asSentence } from "@execenv/core/internal";
import { unknownIdProblem } from "./runner/expectations.ts";
import type { ExpectedFailures } from "./types.ts";

/** A parsed file of expected failures. It may have sections for several lanes. */
export interface ExpectedFailuresFile {
  /** Returns the failures listed before any heading, plus those under this lane's heading, if a name is given. */
  forLane(name?: string): ExpectedFailures;
}

/** The lane's name is everything between the outer brackets, so it needs no escaping. */
const HEADING = /^\[(.+)\]$/s;
const ENTRY = /^([^\s#[][^\s#]*)\s*(?:#\s*(.*))?$/s;

/**
 * Parses lines of `id` or `id # reason`. Lines after a `[name]` heading apply to that lane only. Throws a `ConfigError`
 * with `fileName` and the line number for an unknown id in any section, and for a heading that `isLane` rejects.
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
    if (problem) throw invalid(asSentence(problem));
    entries.push({ lane, id, reason });
  }
  return {
    forLane: (name) =>
      Object.fromEntries(
        entries.filter((each) => each.lane === undefined || each.lane === name).map(({ id, reason }) => [id, reason]),
      ),
  };
}
