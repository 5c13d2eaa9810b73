import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { installApart, installApartObstacle, unavailable } from "@execenv/lab";
import { expect, test } from "vitest";
import { IS_THOROUGH } from "../extent.ts";
import { CHECKOUT, readManifest } from "../root-package.ts";

const range = readManifest(join(CHECKOUT, "packages/e2b")).dependencies.e2b;
const [oldest, newest, ...untested] = range.split(" || ");
const extent = IS_THOROUGH ? "all" : "part";

const FILES = ["sdk.test", "program.test", "creation.test", "lifetime.test", "conformance/e2b.test"];
const NAMES = [
  "^(beside the SDK|creating|a program over TLS|a sandbox's lifetime (is not shortened|ends as))",
  "a sandbox for each env (connect|destroy|suspend\\.resume)",
  "attached (stream|stdin|output|timeout)\\.",
  "when its connection fails",
];

test("the SDK's range is the version in the lock file and the newest, both exact", () => {
  expect([oldest, newest, untested]).toEqual([
    readManifest(join(CHECKOUT, "node_modules/e2b")).version,
    expect.stringMatching(/^\d+\.\d+\.\d+$/),
    [],
  ]);
  expect(readManifest(CHECKOUT).dependencies.e2b).toBe(range);
});

test(`the E2B adapter passes on e2b ${newest} under Node 22`, { timeout: 900_000 }, async (context) => {
  const obstacle = unavailable("e2b") ?? (process.env.CI === "true" ? undefined : installApartObstacle());
  context.skip(obstacle !== undefined, obstacle);
  const { node, project } = await installApart([`e2b@${newest}`]);
  const vitest = ["node_modules/vitest/vitest.mjs", "run", "--root=.", "--config=test/newest-e2b/vitest.config.ts"];
  const child = spawn(node, [...vitest, ...(extent === "all" ? [] : [...FILES, "-t", NAMES.join("|")])], {
    cwd: CHECKOUT,
    stdio: ["ignore", "pipe", "pipe"],
    signal: context.signal,
    env: {
      ...process.env,
      NO_COLOR: "1",
      NODE_OPTIONS: `--import=${pathToFileURL(join(CHECKOUT, "test/newest-e2b/swap-sdk.js")).href}`,
      EXECENV_E2B_PROJECT: project,
      EXECENV_E2B_NEWEST: extent,
    },
  });
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  expect(code, stdout + stderr).toBe(0);
  const passed = Number(/Tests +(\d+) passed/.exec(stdout)?.[1]);
  expect(passed).toBeGreaterThan(50);
  await context.annotate(`${passed} passed`);
});
