import { ConfigError } from "@execenv/core";
import { expect, test } from "vitest";
import { buildCreateRequest as specifyWithLease } from "../src/container/create-request.ts";
import { parseReference } from "../src/image/reference.ts";
import { createDockerEnv } from "../src/index.ts";

const buildCreateRequest = (name, options) => specifyWithLease(name, options, { intervalMs: 1000, patienceMs: 7000 });

const image = "node:22";
const create = (createOptions) => ({ image, createOptions });
const tmpfs = (target) => ({ type: "tmpfs", target });

test.each([
  [{}, '"image" or "container" is required'],
  [{ image, container: "a" }, '"image" is for a new container'],
  [{ container: "a", network: "none" }, '"network" is for a new container'],
  [{ container: "../images/json" }, "name or id of a container"],
  [{ image: "Node" }, "lower case"],
  [{ image: "https://me:hunter2@host/app" }, "must be an image"],
  [{ image, dockerHost: "ssh://me:hunter2@host" }, "without a password"],
  [{ image, dockerHost: "unix:///a", context: "b" }, "not both"],
  [{ image, user: -1 }, "a name or a uid"],
  [{ image, pull: true }, '"missing" or "always" or "never"'],
  [{ image, auth: "me:hunter2" }, "must be an object"],
  [{ image, auth: { password: "hunter2" } }, "a username and a password"],
  [{ image, resources: { memory: 512 } }, "at least 6 MiB"],
  [{ image, resources: { cpus: 1 } }, 'Did you mean "cpu"'],
  [{ image, resources: { pids: 5 } }, "at least 32"],
  [{ image, mounts: ["/a:/b"] }, "must be an object, as in"],
  [{ image, mounts: [{ target: "/b" }] }, '"bind" or "volume" or "tmpfs"'],
  [{ image, mounts: [{ type: "bind", source: "./a", target: "/b" }] }, "absolute path on the daemon's machine"],
  [{ image, mounts: [{ type: "volume", source: "/a", target: "/b" }] }, 'needs type "bind"'],
  [{ image, mounts: [{ ...tmpfs("/b"), size: "big" }] }, "a size"],
  [{ image, mounts: [tmpfs("/a/..")] }, 'other than "/"'],
  [{ image, mounts: [tmpfs("/b"), tmpfs("/b/")] }, 'two mounts at "/b"'],
  [{ image, labels: { "execenv.pid": "1" } }, "execenv.pid"],
  [create({ Image: "other" }), 'the option "image"'],
  [create({ hostConfig: {} }), 'Did you mean "HostConfig"?'],
  [create({ Hostconfig: {} }), 'Did you mean "HostConfig"?'],
  [create({ HostConfig: null }), "must be an object"],
  [create({ HostConfig: { securityOpt: [] } }), 'Did you mean "HostConfig.SecurityOpt"?'],
  [create({ HostConfig: { CAPDROP: [] } }), 'Did you mean "HostConfig.CapDrop"?'],
  [create({ HostConfig: { CapDrop: "NET_RAW" } }), "must be a list"],
  [create({ HostConfig: { Binds: "/a:/b" } }), "must be a list"],
  [create({ HostConfig: { Tmpfs: ["/a"] } }), "must be an object"],
  [create({ HostConfig: { Mounts: [{ target: "/a" }] } }), 'Did you mean "Target"?'],
  [create({ HostConfig: { User: "0" } }), 'Did you mean "User"?'],
  [create({ NetworkMode: "none" }), 'Did you mean "HostConfig.NetworkMode"?'],
  [create({ Zzzzzzzz: 1 }), "not a field of the Engine API"],
  [create({ Healthcheck: { test: [] } }), 'Did you mean "Test"?'],
  [create({ Env: "TOKEN=hunter2" }), "must be a list"],
  [create({ Labels: { "execenv.pid": "1" } }), "execenv.pid"],
  [create({ Cmd: ["serve"] }), "Start the program with exec"],
  [create({ WorkingDir: "/app" }), 'the option "cwd"'],
])("the options %j are refused at once, and no password is shown", (options, words) => {
  expect(() => createDockerEnv(options)).toThrow(ConfigError);
  expect(() => createDockerEnv(options)).toThrow(words);
  expect(() => createDockerEnv(options)).not.toThrow("hunter2");
});

test.each([
  ["node", "docker.io", false],
  ["team/app:1", "docker.io", true],
  ["index.docker.io/library/node", "docker.io", false],
  ["localhost/app", "localhost", false],
  ["registry.test:5000/a/b", "registry.test:5000", false],
  ["[::1]:5000/a__b--c:V1.0", "[::1]:5000", true],
  [`ghcr.io/a@sha256:${"a".repeat(64)}`, "ghcr.io", true],
])("the image %s is at %s", (name, registry, isPinned) => {
  expect(parseReference(name)).toMatchObject({ registry, isPinned });
});

test("createOptions adds to the safe defaults and the mounts, and cannot take the owner's labels away", () => {
  const { HostConfig, Labels, Entrypoint } = buildCreateRequest(image, {
    mounts: [{ type: "volume", target: "/a" }],
    createOptions: {
      Entrypoint: ["/init"],
      Labels: { team: "x", "execenv.version": "0" },
      HostConfig: { SecurityOpt: ["label=disable"], CapAdd: ["SYS_PTRACE"], Mounts: [{ Target: "/b" }], ShmSize: 1 },
    },
  });
  expect(HostConfig).toMatchObject({
    SecurityOpt: ["no-new-privileges", "label=disable"],
    CapDrop: ["ALL"],
    ShmSize: 1,
  });
  expect(HostConfig.CapAdd).toEqual(expect.arrayContaining(["CHOWN", "SYS_PTRACE"]));
  expect(HostConfig.Mounts.map(({ Target }) => Target)).toEqual(["/a", "/b"]);
  expect(Labels).toMatchObject({ team: "x", "execenv.version": "1" });
  expect(Entrypoint).toEqual(["/init"]);
});

test("a capability that createOptions drops is not added back, and null removes a default", () => {
  const hostConfig = (HostConfig) => buildCreateRequest(image, { createOptions: { HostConfig } }).HostConfig;
  expect(hostConfig({ CapDrop: ["all"] }).CapAdd).toEqual([]);
  expect(hostConfig({ CapDrop: ["CAP_KILL"] }).CapAdd).not.toContain("KILL");
  expect(hostConfig({ SecurityOpt: null }).SecurityOpt).toBeNull();
});

test("createOptions takes null for a default, and a Cmd for an entry point of its own", () => {
  const fields = { Entrypoint: ["sleep"], Cmd: ["9"], HostConfig: { SecurityOpt: null, Init: true } };
  expect(() => createDockerEnv(create(fields))).not.toThrow();
});

test("onPullProgress may go with container, where there is no pull", () => {
  expect(() => createDockerEnv({ container: "a", onPullProgress: () => {} })).not.toThrow();
});

test("a read-only root gets no mount where createOptions has one", () => {
  const createOptions = { HostConfig: { Binds: ["/srv:/workspace/:rw", "scratch:/tmp"] } };
  const { Volumes, HostConfig } = buildCreateRequest(image, { readOnlyRoot: true, createOptions });
  expect([Volumes, HostConfig.Tmpfs]).toEqual([{}, {}]);
});
