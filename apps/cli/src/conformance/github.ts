import { randomUUID } from "node:crypto";
import { type ConformanceReport, formatGithub, formatMarkdown } from "@execenv/conformance";
import type { Job } from "../run/with-lanes.ts";
import { openReport } from "./files.ts";

/** Runs `work` as a step of GitHub Actions: its failures become annotations, and its reports the step's summary. */
export async function reportToGithub(
  print: Job["print"],
  work: () => Promise<ConformanceReport[]>,
): Promise<ConformanceReport[]> {
  const summary = process.env.GITHUB_STEP_SUMMARY;
  const append = summary ? await openReport(summary, "a") : undefined;
  // The runner obeys `##[command]` anywhere in a line, and the log holds text from the target.
  const token = randomUUID();
  await print("stdout", `::stop-commands::${token}\n`);
  const reports = await work().finally(() => print("stdout", `::${token}::\n`));
  await append?.(`\n${formatMarkdown(reports)}`);
  await print("stdout", formatGithub(reports));
  return reports;
}
