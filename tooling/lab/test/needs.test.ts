import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { needs } from "@execenv/lab";
import { beforeEach, expect, test } from "vitest";
import { checkout } from "../src/folders.ts";
import { clone, closedFolder, inTestRun, lab, makeClone, options } from "./clone.ts";
import { run } from "./processes.ts";

beforeEach((context) => {
  needs(context, "target");
  return makeClone();
});

test("a test file starts the back end that it declares, and no other, until the run ends", async () => {
  const root = join(closedFolder, "project");
  mkdirSync(root);
  symlinkSync(join(checkout, "node_modules"), join(root, "node_modules"));
  const config = {
    server: { deps: { external: ["/lab/dist/"] } },
    globalSetup: [join(checkout, "tooling/lab/dist/global-setup.js")],
  };
  writeFileSync(
    join(root, "vitest.config.mjs"),
    `export default ${JSON.stringify({ cacheDir: "cache", test: config })}`,
  );
  writeFileSync(join(root, "other.test.js"), "");
  writeFileSync(
    join(root, "chosen.test.js"),
    `import { readdirSync } from "node:fs";
    import { labLanes, needs } from "@execenv/lab";
    import { expect, test } from "vitest";
    // A comment may mention docker or ssh.
    test("declares", { timeout: 50_000 }, (context) => {
      expect(() => labLanes().busybox).toThrow('First call: needs(context, "busybox")');
      needs(context, "busybox");
      expect(labLanes().busybox.type).toBe("command");
      expect(readdirSync(process.env.EXECENV_LAB_DIR + "/started")).toEqual(["userlands.json"]);
    });`,
  );
  const env = { PATH: process.env.PATH, NO_COLOR: "1", EXECENV_LAB_DIR: join(clone, ".lab") };
  const vitest = [process.execPath, "node_modules/vitest/vitest.mjs", "run", "chosen"];
  const { exitCode, stdout, stderr } = await run(vitest, { cwd: root, env });
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: "" });
  expect(stdout).toMatch(/Tests +1 passed/);
  expect(await lab("status", "userlands")).toMatchObject({ exitCode: 1 });
});

test("a test that uses a back end without declaring it fails, even if that back end is up", async () => {
  await lab("up", "e2b");
  for (const use of ["lab.labE2b()", "lab.labLanes().e2b"]) {
    const { exitCode, stderr } = await run([process.execPath, ...inTestRun(use)], options());
    expect(exitCode).toBe(1);
    expect(stderr).toContain(`uses the lab's e2b without declaring it. First call: needs(context, "e2b")`);
  }
});

test("a back end that fails to start is a reason to skip, and in CI a failure", async () => {
  const argv = [process.execPath, ...inTestRun('console.log(lab.unavailable("docker"))')];
  const variables = { EXECENV_LAB_DOCKER_HOST: `unix://${closedFolder}/missing.sock` };
  const cause = "EXECENV_LAB_DOCKER_HOST names a socket that does not exist";
  expect(await run(argv, options(variables))).toMatchObject({ exitCode: 0, stdout: expect.stringContaining(cause) });
  expect(await run(argv, options({ ...variables, CI: "true" }))).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`CI must not skip "docker". ${cause}`),
  });
});
