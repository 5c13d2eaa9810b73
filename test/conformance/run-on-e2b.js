// Runs the suite in one new sandbox of the account that E2B_API_KEY opens, and kills it afterwards.
// Usage: run-on-e2b.js [--slow] [part of a case's id…]
import { parseArgs } from "node:util";
import { createConformance, formatResult, formatSummary } from "@execenv/conformance";
import { ConfigError, unwrap } from "@execenv/core";
import { createE2bEnv } from "@execenv/e2b";

async function main() {
  const { values, positionals: filter } = parseArgs({ options: { slow: { type: "boolean" } }, allowPositionals: true });
  const interrupted = new AbortController();
  process.once("SIGINT", () => interrupted.abort());
  const owner = createE2bEnv({ template: process.env.E2B_TEMPLATE || undefined });
  try {
    const suite = createConformance({
      create: async (options) => createE2bEnv({ ...options, sandboxId: unwrap(await owner.connect()).sandboxId }),
      // Cases move up to 64 MiB each, here over the internet.
      deadlineMs: 300_000,
    });
    const report = await suite.run({
      filter: filter.length > 0 ? filter : undefined,
      slow: values.slow,
      abortSignal: interrupted.signal,
      onResult: (result) => process.stdout.write(formatResult(result)),
    });
    process.stdout.write(formatSummary(report));
    return report.ok ? 0 : 1;
  } finally {
    await owner.destroy();
  }
}

process.exitCode = await main().catch((error) => {
  console.error(error instanceof ConfigError ? error.message : error);
  return 2;
});
