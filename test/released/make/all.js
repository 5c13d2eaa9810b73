import { createConformance, formatGithub, formatJson, formatJunit, formatMarkdown } from "@execenv/conformance";
import { createHostEnv } from "@execenv/host";
import { checkConfiguration } from "./configuration.js";
import { makeHub } from "./hub.js";
import { write } from "./output.js";
import { makeSandboxes } from "./sandboxes.js";
import { makeStores } from "./stores.js";

await makeStores();
await makeSandboxes(await makeHub());
checkConfiguration();

// One expected failure passes, which fails it, so the report has results of every status.
const report = await createConformance({ name: "host", create: createHostEnv }).run({
  filter: ["exit.", "suspend."],
  expectedFailures: { "exit.codes": "an example" },
});
write("report/report.json", formatJson(report));
write("report/report.xml", formatJunit(report));
write("report/report.md", formatMarkdown(report));
write("report/github.txt", formatGithub(report));
const { cases } = createConformance({ create: createHostEnv });
write("report/case-ids.txt", cases.map(({ id }) => `${id}\n`).join(""));
