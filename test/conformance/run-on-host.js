// Prints a JSON report of the host, for tests that need another user, a mount or a terminal.
// Usage: run-on-host.js '{ "ids": ["…"], "smallDisk": "/folder" }'
import { createConformance, formatJson } from "@execenv/conformance";
import { createHostEnv } from "@execenv/host";

const { ids, smallDisk } = JSON.parse(process.argv[2]);
const suite = createConformance({
  create: createHostEnv,
  faults: { smallDisk: smallDisk && (() => smallDisk) },
});
const report = await suite.run({ filter: ({ id }) => ids.includes(id) });
process.stdout.write(formatJson(report));
// The timer is unref'd, so it fires only if something else, such as a destroyed env, keeps the process alive.
setTimeout(() => {
  process.stderr.write(`Still alive after destroy: ${process.getActiveResourcesInfo().join(", ")}\n`);
  process.exit(1);
}, 10_000).unref();
