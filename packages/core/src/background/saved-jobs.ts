import type { Backend } from "../contract/backend.ts";
import type { Logger } from "../contract/common-options.ts";
import { messageOf } from "../errors.ts";
import { parseJson } from "../json.ts";
import { checkArgument, invalid, objectOf } from "../options/check.ts";
import { type Rules } from "../options/rule.ts";
import { rules } from "../options/rules.ts";
import { printable } from "../show.ts";
import { Job, type SavedJob } from "./job.ts";

// The list of background commands that a suspended env stores in its sandbox, for the env that resumes it. The list is
// not in the handle, because a command line may contain a secret.

const VERSION = 1;

const savedJobRules: Rules<SavedJob> = {
  id: (value) => (/^[\w-]+$/.test(String(value)) ? rules.text(value) : "must be a plain name"),
  command: (value) => (Array.isArray(value) ? rules.argv(value) : rules.string(value)),
  polled: objectOf({ stdout: rules.integer(0), stderr: rules.integer(0) }, ["stdout", "stderr"]),
  backend: () => undefined,
};

const noteRule = objectOf(
  { version: rules.oneOf(VERSION), jobs: rules.listOf(objectOf(savedJobRules, Object.keys(savedJobRules))) },
  ["version", "jobs"],
);

export function saveJobs(jobs: Iterable<Job>): string {
  return JSON.stringify({ version: VERSION, jobs: [...jobs].flatMap((job) => job.save() ?? []) });
}

/** The sandbox's commands can edit the stored list, so it is validated. A damaged list gives no jobs. */
export function restoreJobs({ note, commands }: Backend, logger: Required<Logger>): Job[] {
  if (note === undefined) return [];
  try {
    const parsed = parseJson(note);
    if (parsed === undefined) throw invalid("The record is not JSON.");
    checkArgument("record", parsed, noteRule);
    return (parsed as { jobs: SavedJob[] }).jobs.flatMap((saved) => {
      const backend = commands.restoreBackground?.(saved.id, saved.backend);
      return backend ? Job.restore(saved, backend) : [];
    });
  } catch (thrown) {
    logger.warn(
      `The suspended env's background commands run on, but cannot be listed. ${printable(messageOf(thrown))}`,
    );
    return [];
  }
}
