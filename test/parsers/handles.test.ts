import { createServer } from "node:http";
import { ConfigError } from "@execenv/core";
import { createDeviceEnv } from "@execenv/device";
import { createDockerEnv } from "@execenv/docker";
import { createE2bEnv } from "@execenv/e2b";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { holds, misshapen } from "./properties.ts";
import { listen } from "./servers.ts";

const tempName = "execenv-0123456789abcdef";
const DOCKER = { version: 1, kind: "docker", tempName, id: "a".repeat(64), name: "n", startedAt: "then" };

/** The options name the server, so that no generated handle can choose where to connect. */
const ADAPTERS = {
  docker: [DOCKER, (at, resume) => createDockerEnv({ dockerHost: `tcp://${at}`, resume })],
  e2b: [
    { version: 1, kind: "e2b", tempName, sandboxId: "abc", apiUrl: "http://127.0.0.1" },
    (at, resume) => createE2bEnv({ apiKey: "key", apiUrl: `http://${at}`, sandboxUrl: `http://${at}`, resume }),
  ],
  device: [
    { version: 1, kind: "device", deviceId: "dev-0123456789abcdef", rootSessionId: "s" },
    (at, resume) => createDeviceEnv({ hub: `http://${at}`, token: "t".repeat(40), resume }),
  ],
};

afterEach(() => void vi.unstubAllEnvs());

function emptyServer(paths) {
  return createServer(({ url }, response) => {
    paths.push(url);
    response.writeHead(404, { "api-version": "1.44" }).end();
  });
}

test.for(Object.keys(ADAPTERS))("a misshapen handle of %s gets an error of ours, and chooses no path", async (kind) => {
  const [handle, create] = ADAPTERS[kind];
  const paths = [];
  const at = await listen(emptyServer(paths));
  await using sound = create(at, handle);
  await sound.connect();
  expect(paths).not.toEqual([]);
  const key = { docker: "id", e2b: "sandboxId", device: "deviceId" }[kind];
  const odd = ["..", "../x", `${handle[key]}?a`, `${handle[key]}\n`];
  const withOddId = fc.constantFrom(...odd).map((id) => ({ ...handle, [key]: id }));
  await holds(
    fc.oneof(misshapen(handle).filter(Boolean), misshapen(handle).filter(Boolean), withOddId),
    async (resume) => {
      const before = paths.length;
      const env = await (async () => create(at, resume))().catch((error) => error);
      if (env instanceof Error) return expect(env).toBeInstanceOf(ConfigError);
      const { error } = await env.connect();
      await env.destroy();
      expect(error.code === "invalid" || error.reason !== undefined, error.message).toBe(true);
      if (odd.includes(resume[key])) expect(paths.slice(before).filter((path) => path !== "/_ping")).toEqual([]);
    },
    2,
  );
  expect(paths.filter((path) => !/^(\/v[\d.]+)?(\/[\w-]+)+\??$/.test(path))).toEqual([]);
});

test.for([{ dockerHost: "" }, { context: "" }])(
  "a handle with %j does not lead to this machine's daemon",
  async (way) => {
    const paths = [];
    vi.stubEnv("DOCKER_HOST", `tcp://${await listen(emptyServer(paths))}`);
    vi.stubEnv("DOCKER_CONTEXT", "no-such-context");
    await using env = createDockerEnv({ resume: { ...DOCKER, ...way } });
    expect([(await env.connect()).error.code, paths]).toEqual(["invalid", []]);
  },
);
