import { createConformance, formatGithub, formatJson, formatJunit, formatMarkdown } from "@execenv/conformance";
import { createHostEnv } from "@execenv/host";
import { expect, test } from "vitest";
import { fixtureJson, fixtureText } from "./fixtures.ts";

const report = fixtureJson("report/report");

test.for([
  { file: "report.json", format: formatJson },
  { file: "report.xml", format: formatJunit },
  { file: "report.md", format: formatMarkdown },
  { file: "github.txt", format: formatGithub },
])("a released report gives the same $file", ({ file, format }) => {
  expect(format(report)).toBe(fixtureText(`report/${file}`));
});

test("every released case keeps its id, so lists of expected failures still apply", () => {
  const ids = new Set(createConformance({ create: createHostEnv }).cases.map(({ id }) => id));
  const released = fixtureText("report/case-ids.txt").trim().split("\n");
  expect(released.filter((id) => !ids.has(id))).toEqual([]);
});
