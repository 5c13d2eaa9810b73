import { randomUUID } from "node:crypto";
import { type ConformanceReport, formatGithub, formatMarkdown } from "@execenv/conformance";
import type { CommandContext } from "../run/with-lanes.ts";
import { openReport } from "./files.ts";

/** Runs `work` for GitHub Actions: failed cases become annotations, and the reports become the step's summary. */
export async function reportToGithub(
  print: CommandContext["print"],
  work: () => Promise<ConformanceReport[]>,
): Promise<ConformanceReport[]> {
  const summary = process.env.GITHUB_STEP_SUMMARY;
  const append = summary ? await openReport(summary, "a") : undefined;
  // Turn workflow commands off: the runner obeys `##[command]` anywhere in a line, and we print the target's output.
  const token = randomUUID();
  await print("stdout", `::stop-commands::${token}\n`);
  const reports = await work().finally(() => print("stdout", `::${token}::\n`));
  await append?.(`\n${formatMarkdown(reports)}`);
  await print("stdout", formatGithub(reports));
  return reports;
}
