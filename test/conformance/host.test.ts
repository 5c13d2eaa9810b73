import { execFile, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { createConformance } from "@execenv/conformance";
import { registerConformance } from "@execenv/conformance/vitest";
import { createHostEnv } from "@execenv/host";
import { needs, runNodeAsUser } from "@execenv/lab";
import { expect, onTestFinished, test } from "vitest";
import { IS_THOROUGH } from "../extent.ts";
import { createLaneEnv } from "./lanes.ts";
import { expectReport } from "./reports.ts";
import { isPlain, NEEDS_SMALL_DISK, SKIPS_OF_LAB_USER, skipsOfThisUser } from "./skips.ts";

const SCRIPT = fileURLToPath(new URL("run-on-host.js", import.meta.url));
const run = promisify(execFile);

/** The cases that depend on the user. The device lane runs the same code through every case as a user who is not root. */
const USER_CASES = /^(permission|write|mode|home|temp|destroy)\./;

function makeFolder() {
  const folder = mkdtempSync(join(tmpdir(), "execenv-conformance-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

// The slow cases run in ssh.test.ts. Their gigabytes of output would slow this process's event loop, which reads 64 KiB
// from a pipe in each iteration.
const suite = createConformance({ name: "host", create: (options) => createLaneEnv("host", options) });
registerConformance("host", suite, { filter: isPlain, skips: skipsOfThisUser() });

test("the host keeps the contract for a user who is not root, and lets the process end", {
  timeout: 300_000,
}, async (context) => {
  context.skip(process.getuid!() !== 0, "The host lane already runs as a user who is not root.");
  needs(context, "non-root");
  const ids = createConformance({ create: createHostEnv })
    .cases.filter((each) => isPlain(each) && (IS_THOROUGH || USER_CASES.test(each.id)))
    .map(({ id }) => id);
  const { exitCode, stdout, stderr } = await runNodeAsUser([SCRIPT, JSON.stringify({ ids })]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: "" });
  expectReport(
    JSON.parse(stdout),
    ids,
    SKIPS_OF_LAB_USER.filter((id) => ids.includes(id)),
  );
});

test("the host keeps the contract on a small disk", async (context) => {
  needs(context, "target");
  const smallDisk = makeFolder();
  const mount = ["--mount", "sh", "-c", 'mount -t tmpfs -o size=1m small "$0" && exec "$@"', smallDisk];
  const request = JSON.stringify({ ids: NEEDS_SMALL_DISK, smallDisk });
  const { stdout } = await run("unshare", [...mount, process.execPath, SCRIPT, request]);
  expectReport(JSON.parse(stdout), NEEDS_SMALL_DISK);
});

test("a command on the host gets no terminal from a client that has one", async (context) => {
  const hasScript = spawnSync("script", ["--version"]).status === 0;
  context.skip(!hasScript && process.env.CI !== "true", "This needs util-linux's script. Install it.");
  const ids = ["process.no-terminal", "stdin.null"];
  const report = join(makeFolder(), "report.json");
  const env = {
    ...process.env,
    SHELL: "/bin/sh",
    NODE: process.execPath,
    SCRIPT,
    REQUEST: JSON.stringify({ ids }),
    REPORT: report,
  };
  await run("script", ["-qec", ': </dev/tty && "$NODE" "$SCRIPT" "$REQUEST" >"$REPORT"', "/dev/null"], { env });
  expectReport(JSON.parse(readFileSync(report, "utf8")), ids);
});
