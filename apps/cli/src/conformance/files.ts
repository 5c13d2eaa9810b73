import { mkdir, open, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { type ExpectedFailuresFile, parseExpectedFailures } from "@execenv/conformance";
import { messageOf, show } from "@execenv/core/adapter";
import { laneOfShorthand } from "../command-line/shorthand.ts";

const rethrowAs =
  (action: string, path: string) =>
  (thrown: unknown): never => {
    throw new Error(`Cannot ${action} ${show(path)}: ${messageOf(thrown)}`, { cause: thrown });
  };

export async function readExpectedFailures(path: string, lanes: readonly string[]): Promise<ExpectedFailuresFile> {
  const text = await readFile(path, "utf8").catch(rethrowAs("read the expected failures", path));
  return parseExpectedFailures(text, path, (name) => lanes.includes(name) || laneOfShorthand(name) !== undefined);
}

/** Opens the file before the run, so that a bad path fails early and no report of an earlier run is left in it. */
export async function openReport(path: string, mode: "w" | "a"): Promise<(text: string) => Promise<void>> {
  const fail = rethrowAs("write the report", path);
  await mkdir(dirname(path), { recursive: true }).catch(fail);
  const file = await open(path, mode).catch(fail);
  return (text) =>
    file
      .writeFile(text)
      .finally(() => file.close())
      .catch(fail);
}
