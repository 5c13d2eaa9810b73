import { expect, test } from "vitest";
import { BIN, configOf, start } from "./fixtures.ts";

/** With only these variables, and PATH. */
async function printed(args, { files = {}, env = {} }) {
  const assignments = Object.entries({ PATH: process.env.PATH, ...env }).map((variable) => variable.join("="));
  const run = await start("env", ["-i", ...assignments, BIN, "mcp", ...args, "--print-config"], { files }).finish();
  expect(run.code, run.stderr).toBe(0);
  const {
    args: [, , ...flags],
    env: { PATH, ...variables },
  } = JSON.parse(run.stdout).mcpServers.execenv;
  expect(PATH).toBe(process.env.PATH);
  return { ...run, flags, variables };
}

const OF_OTHER_LANES = { TOKEN: "secret", E2B_DOMAIN: "e2b.example", AWS_ENDPOINT_URL: "http://127.0.0.1:1" };

test.for([
  [
    { type: "adb" },
    { ANDROID_ADB_SERVER_ADDRESS: "127.0.0.1", ANDROID_ADB_SERVER_PORT: "1", ANDROID_SERIAL: "second" },
  ],
  [{ type: "docker" }, { DOCKER_HOST: "tcp://127.0.0.1:1", DOCKER_TLS: "1", XDG_RUNTIME_DIR: "/run/user/7" }],
  [{ type: "ssh", options: { host: "a" } }, { SSH_AUTH_SOCK: "/run/agent" }],
  [{ type: "k8s" }, { KUBECONFIG: "/a:/b", AWS_PROFILE: "team" }],
  [{ type: "device", options: { hub: "https://127.0.0.1:1" } }, { NODE_EXTRA_CA_CERTS: "/dev/null" }],
])("the entry of the lane %j has the variables that choose its back end, and no others", async ([lane, chosen]) => {
  const { variables } = await printed([], { files: configOf(lane), env: { ...OF_OTHER_LANES, ...chosen } });
  expect(variables).toEqual(chosen);
});

test("the entry leads to the same S3 server, and names the key that it leaves out", async () => {
  const address = { AWS_ENDPOINT_URL: "http://127.0.0.1:1", AWS_REGION: "eu-west-1" };
  const { variables, stdout, stderr } = await printed(["--session", "s"], {
    files: configOf({ type: "host", snapshots: { store: "s3://bucket" } }),
    env: { ...address, AWS_ACCESS_KEY_ID: "hidden-id", AWS_SECRET_ACCESS_KEY: "hidden-key" },
  });
  expect(variables).toEqual(address);
  expect(stderr).toMatch(/yourself: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY\n$/);
  expect(stdout + stderr).not.toContain("hidden");
});

test("the entry has the variables that the file reads, unless a use or a name of theirs tells of a secret", async () => {
  const options = {
    host: "${BOX}",
    username: "${LOGIN_TOKEN}",
    password: "${PW}",
    env: { A: "${GIVEN}" },
    cwd: "/${PW}",
  };
  const { variables, stdout, stderr } = await printed([], {
    files: configOf({ type: "ssh", options }),
    env: { BOX: "build-1", LOGIN_TOKEN: "hidden-1", PW: "hidden-2", GIVEN: "hidden-3" },
  });
  expect(variables).toEqual({ BOX: "build-1" });
  expect(stderr).toMatch(/yourself: LOGIN_TOKEN, PW, GIVEN\n$/);
  expect(stdout + stderr).not.toContain("hidden");
});

test("the entry works from any folder: it names the file and the lane, and has absolute paths", async () => {
  const { flags, variables, cwd } = await printed([], {
    files: configOf({ type: "k8s" }),
    env: { KUBECONFIG: "a:/b" },
  });
  expect(flags).toEqual(["--config", `${cwd}/execenv.json`, "--lane", "a"]);
  expect(variables).toEqual({ KUBECONFIG: `${cwd}/a:/b` });
});

test("the entry of a lane that is spelled out names no file that was merely found", async () => {
  const { flags } = await printed(["--lane", "docker:node:22"], { files: configOf({ type: "host" }) });
  expect(flags).toEqual(["--lane", "docker:node:22"]);
});

test("the entry of a lane with extends has the variables of the inherited type and options", async () => {
  const base = { type: "ssh", options: { host: "${BOX}", password: "${PW}" } };
  const { variables, stdout, stderr } = await printed([], {
    files: configOf({ extends: base, options: { port: 2222 } }),
    env: { ...OF_OTHER_LANES, BOX: "build-1", PW: "hidden", SSH_AUTH_SOCK: "/run/agent" },
  });
  expect(variables).toEqual({ BOX: "build-1", SSH_AUTH_SOCK: "/run/agent" });
  expect(stderr).toMatch(/yourself: PW\n$/);
  expect(stdout + stderr).not.toContain("hidden");
});
