import { createConformance } from "@execenv/conformance";
import { needs, startTarget } from "@execenv/lab";
import { createCommandEnv } from "@execenv/posix";
import { onTestFinished, test } from "vitest";
import { expectReport } from "./reports.ts";

// This target differs from the bash-no-setsid lane only in how commands are started, so only these cases run.
const ABOUT_COMMANDS = /^(exit|process|stdin|held|timeout|abort|stream)\./;

test("commands keep the contract where sh is bash and there is a setsid, as on Fedora", {
  timeout: 180_000,
}, async (context) => {
  needs(context, "target");
  const target = await startTarget({ userland: "bash-no-setsid", with: ["setsid"] });
  onTestFinished(() => target.stop());
  const suite = createConformance({
    create: (options) => createCommandEnv({ argv: target.argv, cwd: target.cwd, ...options }),
  });
  const filter = ({ id, slow }) => !slow && ABOUT_COMMANDS.test(id);
  const ids = suite.cases.filter(filter).map(({ id }) => id);
  expectReport(await suite.run({ filter }), ids);
});
