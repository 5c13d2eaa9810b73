import { existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { assembleRootPackage, CHECKOUT, readManifest } from "../root-package.ts";
import { snapshotRepository } from "./git.ts";
import { expectLaneFromYaml, expectMainUse } from "./main-use.ts";
import { INSTALL_MS } from "./npm.ts";
import { createProject, createProjectFrom } from "./project.ts";

/** The release check installs as a user does. Other runs need no network. */
const fromRegistry = process.env.EXECENV_RELEASE_CHECK === "true";

let scratch;
beforeAll(() => {
  scratch = realpathSync(mkdtempSync(join(tmpdir(), "execenv-install-")));
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

describe("the root package, installed from its tarball", () => {
  let project;
  beforeAll(async () => {
    const folder = join(scratch, "root");
    assembleRootPackage(folder);
    project = await createProject(scratch, [folder], { fromRegistry });
  }, INSTALL_MS);

  test("has entries that work together, with their types", async () => {
    const code = `
      import { ConfigError, createHostEnv, createLanes, type ExecutionEnv, unwrap } from "execenv";
      import { createAdbEnv } from "execenv/adb";
      import { createDeviceEnv } from "execenv/device";
      import { createConformance } from "execenv/conformance";
      import { rules } from "execenv/core/adapter";
      import { createDockerEnv } from "execenv/docker";
      import { createE2bEnv } from "execenv/e2b";
      import { createK8sEnv } from "execenv/k8s";
      import { createCommandEnv } from "execenv/posix";
      import { createSshEnv } from "execenv/ssh";

      await using lanes = unwrap(createLanes({ version: 1, lanes: { local: { type: "host" } } }));
      const env: ExecutionEnv = unwrap(await lanes.open());
      console.log(unwrap(await env.exec(["printf", "host"])).stdout);

      await using engine = createCommandEnv({ argv: ["env"] });
      console.log(unwrap(await engine.exec("printf engine")).stdout, rules.path("/"));

      const report = await createConformance({ create: createHostEnv }).run({ filter: "exit." });
      console.log(report.ok, createDockerEnv({ image: "a" }).kind, createK8sEnv({ image: "a" }).kind);
      console.log(createE2bEnv({ apiKey: "e2b_a", apiUrl: "http://127.0.0.1:9" }).kind, createAdbEnv({}).kind);
      console.log(createDeviceEnv({ hub: "http://127.0.0.1:9", token: "a-token-for-the-test", sessionId: "a" }).kind);

      try {
        // @ts-expect-error The types are real, and not any.
        createSshEnv({ host: 22 });
      } catch (error) {
        console.log(error instanceof ConfigError);
      }`;
    expect(await project.runTypeScript("entries", code)).toBe(
      "host\nengine undefined\ntrue docker k8s\ne2b adb\ndevice\ntrue\n",
    );
  });

  test("copies, guards and searches", async () => {
    const code = `
      import { createHostEnv, unwrap } from "execenv";
      import { guardEnv } from "execenv/guard";
      import { copyTree, grep } from "execenv/workspace";

      await using env = createHostEnv();
      for (const name of ["a", ".env"]) unwrap(await env.writeFile("from/" + name, "hit"));
      unwrap(await copyTree(env, "from", env, "to"));
      for (const each of [env, guardEnv(env, { roots: ["to"], deny: ["**/.env"], commands: "deny" })])
        console.log(unwrap(await grep(each, "hit", { root: "to" })).matches.map((match) => match.relativePath).join());`;
    expect(await project.runTypeScript("workspace", code)).toBe(".env,a\na\n");
  });

  test("has terminals on the host", async () => {
    const code = `
      import { createHostEnv, unwrap } from "execenv";

      await using env = createHostEnv();
      const command = env.execStream("test -t 0 && exit 7", { pty: { cols: 80, rows: 24 } });
      console.log(env.supports("pty"), unwrap(await command.wait()).exitCode);`;
    expect(await project.runTypeScript("terminal", code)).toBe("true 7\n");
  });

  test("has the command", async () => {
    expect(await project.run("node_modules/.bin/execenv", "exec", "--", "echo", "a  b")).toBe("a  b\n");
  });

  test("opens an SSH lane from a YAML file", (context) => expectLaneFromYaml(project, context));

  test("works on files and runs commands over SSH, with its types", (context) =>
    expectMainUse(project, "execenv/", context));
});

// Only npm run release-check has this, since the build needs the registry.
describe.runIf(fromRegistry)("the root package, built by npm from a git URL", () => {
  let project;
  beforeAll(async () => {
    project = await createProjectFrom(scratch, [await snapshotRepository(scratch)]);
  }, INSTALL_MS);

  test("opens an SSH lane from a YAML file", (context) => expectLaneFromYaml(project, context));

  test("works on files and runs commands over SSH, with its types", (context) =>
    expectMainUse(project, "execenv/", context));
});

describe("core, posix and ssh, installed from their tarballs", () => {
  let project;
  beforeAll(async () => {
    const workspaces = ["core", "posix", "ssh"].map((name) => join(CHECKOUT, "packages", name));
    project = await createProject(scratch, workspaces, { fromRegistry });
  }, INSTALL_MS);

  test("bring no other package of ours, nor what only those need", () => {
    expect(readdirSync(join(project.folder, "node_modules/@execenv"))).toEqual(["core", "posix", "ssh"]);
    expect(readdirSync(join(project.folder, "node_modules/@execenv/ssh"))).toContain("LICENSE");
    const { dependencies, optionalDependencies, peerDependencies } = readManifest(CHECKOUT);
    const ofAnyPackage = Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies });
    expect(ofAnyPackage.filter((name) => existsSync(join(project.folder, "node_modules", name)))).toEqual(["ssh2"]);
  });

  test("work on files and run commands over SSH, with their types", (context) =>
    expectMainUse(project, "@execenv/", context));
});
