import { execFileSync } from "node:child_process";
import { inspect } from "node:util";
import { ConfigError } from "@execenv/core";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { findAccess } from "../src/access.ts";
import { Api } from "../src/cloud/api.ts";
import { createE2bEnv } from "../src/index.ts";

// Nothing here connects.

const apiKey = `e2b_${"5e".repeat(20)}`;

beforeEach(() => {
  for (const name of ["E2B_API_KEY", "E2B_DOMAIN", "E2B_API_URL", "E2B_SANDBOX_URL"]) vi.stubEnv(name, undefined);
});
afterEach(() => vi.unstubAllEnvs());

function refusalOf(options) {
  try {
    createE2bEnv(options);
  } catch (error) {
    expect(error).toBeInstanceOf(ConfigError);
    expect(inspect(error) + JSON.stringify(error)).not.toMatch(/5e5e|hunter2/);
    return error;
  }
  throw new Error("The options were accepted.");
}

test.each([
  [{ sandboxId: "abc", template: "base" }, '"template" is for a new sandbox'],
  [{ sandboxId: "abc", network: "none" }, '"network" is for a new sandbox'],
  [{ sandboxId: "abc", publicPorts: false }, '"publicPorts" is for a new sandbox'],
  [{ publicPorts: "false" }, "must be"],
  [{ sandboxId: "abc", labels: {} }, '"labels" is for a new sandbox'],
  [{ sandboxId: "abc.example.com/" }, "must be an id"],
  [{ sandboxId: apiKey }, "is an API key"],
  [{ template: apiKey }, "is an API key"],
  [{ template: "" }, "must not be empty"],
  [{ network: "host" }, 'must be "none"'],
  [{ labels: { "execenv.sandbox": "x" } }, "of ours may be set"],
  [{ lifetimeMs: 0 }, "must be a positive"],
  [{ lifetime: 1 }, 'Did you mean "lifetimeMs"?'],
  [{ apiKey: `${apiKey}\n` }, "must be the key alone"],
  [{ domain: "https://example.com" }, "must be a bare domain name"],
  [{ domain: "me:hunter2@example.com" }, "must be a bare domain name"],
])("%j is refused", (options, message) => {
  expect(refusalOf({ apiKey, ...options }).message).toContain(message);
});

test.each([
  ["http://example.com", "must use HTTPS"],
  ["http://127.0.0.1.example.com", "must use HTTPS"],
  ["http://localhost.example.com", "must use HTTPS"],
  ["http://10.0.0.1", "must use HTTPS"],
  ["https://me:hunter2@example.com", "no user name or password"],
  ["http://hunter2@127.0.0.1", "no user name or password"],
  ["https://example.com/?key=hunter2", "no query or fragment"],
  ["example.com", "must be a URL"],
  ["ftp://localhost", "must be a URL"],
])("the address %s is refused, as an option or a variable", (url, message) => {
  for (const [key, variable] of Object.entries({ apiUrl: "E2B_API_URL", sandboxUrl: "E2B_SANDBOX_URL" })) {
    expect(refusalOf({ apiKey, [key]: url })).toMatchObject({ key: [key], message: expect.stringContaining(message) });
    vi.stubEnv(variable, url);
    expect(refusalOf({ apiKey }).message).toMatch(new RegExp(`${variable} .*${message}`));
    vi.stubEnv(variable, undefined);
  }
});

test.each(["https://example.com/e2b", "http://localhost:3000", "http://127.1.2.3", "http://[::1]:3000"])(
  "the address %s is taken",
  (url) => {
    expect(findAccess({ apiKey, apiUrl: `${url}/`, sandboxUrl: url })).toMatchObject({ apiUrl: url, sandboxUrl: url });
  },
);

test("a missing key is refused at once, with the two ways to give one", () => {
  vi.stubEnv("E2B_API_KEY", "");
  expect(refusalOf(undefined)).toMatchObject({
    key: ["apiKey"],
    message: expect.stringMatching(/E2B_API_KEY.*"apiKey"/),
  });
});

test("the SDK's variables stand in for options, and an option wins", () => {
  vi.stubEnv("E2B_API_KEY", apiKey);
  vi.stubEnv("E2B_DOMAIN", "one.invalid");
  expect(findAccess({})).toEqual({ apiKey, domain: "one.invalid", apiUrl: "https://api.one.invalid" });
  expect(findAccess({ apiKey: "k", domain: "two.invalid" })).toMatchObject({
    apiKey: "k",
    apiUrl: "https://api.two.invalid",
  });
});

test("a sandbox is reached under its own domain, whatever the variables say by then", () => {
  const access = findAccess({ apiKey, domain: "one.invalid" });
  vi.stubEnv("E2B_DEBUG", "true");
  vi.stubEnv("E2B_SANDBOX_URL", "http://plain.invalid");
  const api = new Api(access);
  expect(api.envdRoute({ sandboxID: "abc" }).url).toBe("https://49983-abc.one.invalid");
  expect(api.envdRoute({ sandboxID: "abc", domain: "own.invalid" }).url).toBe("https://49983-abc.own.invalid");
});

test("creating and destroying an env does not load the SDK", () => {
  const script = `
    import { createRequire } from "node:module";
    import { createE2bEnv } from "@execenv/e2b";
    const { cache } = createRequire(import.meta.url);
    const loaded = () => Object.keys(cache).some((path) => path.includes("/node_modules/e2b/"));
    await createE2bEnv({ apiKey: "k", domain: "none.invalid" }).destroy();
    const before = loaded();
    await import("e2b");
    console.log(before, loaded());`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8" });
  expect(printed).toBe("false true\n");
});
