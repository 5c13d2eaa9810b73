import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readConfigFile } from "../src/cluster/config-file.ts";

/** Anchors `a1` to `aN`, each a list that has the one before so many times. */
const aliases = (levels, width) =>
  ["a0: &a0 x", ...Array.from({ length: levels }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(width)}]`)].join(
    "\n",
  );

test.each([
  ["nested brackets", `a: 1\nb: ${"[".repeat(1000)}`, "it nests more than 100 deep (line 2)"],
  ["aliases that nest", aliases(200, 1), "it nests more than 100 deep"],
  ["an alias inside its anchor", "a: &a [*a]", "it nests more than 100 deep"],
  ["aliases that multiply", aliases(30, 3), "over 1000000 values"],
])("a kubeconfig with %s is refused at a stated limit", async (_, content, words) => {
  const folder = mkdtempSync(join(tmpdir(), "kubeconfig-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "config"), content);
  const outcome = await readConfigFile(join(folder, "config")).then(
    () => "read",
    (error) => error.message,
  );
  expect(outcome).toContain(words);
});

test("a kubeconfig that never ends is refused at a stated size", async () => {
  await expect(readConfigFile("/dev/zero")).rejects.toThrow("it is larger than 64 MiB");
});
