import { labDocker, publishImage } from "@execenv/lab";
import { expect, onTestFinished, test, vi } from "vitest";
import { findCredentials, withoutSecrets } from "../src/image/credentials.ts";
import {
  envWith,
  errorOf,
  inHome,
  isolateEachTest,
  leftovers,
  outputOf,
  recordingLogger,
  sdk,
  write,
} from "./fixtures.ts";

isolateEachTest();

const base64 = (text) => Buffer.from(text).toString("base64");
const helper = (name, body) => write(`bin/docker-credential-${name}`, `#!/bin/sh\n${body}\n`, 0o755);
const has = (image) =>
  sdk()
    .getImage(image)
    .inspect()
    .then(Boolean, () => false);

async function published(options) {
  const result = await publishImage(options);
  onTestFinished(async () => (await has(result.image)) && sdk().getImage(result.image).remove({ force: true }));
  return result;
}

test("a missing image is pulled with progress, once, unless the policy says otherwise", async () => {
  const { image } = await published();
  const steps = [];
  const logger = recordingLogger();
  const onPullProgress = (step) => {
    if (steps.push(step) === 1) throw new Error("the caller's own fault");
  };
  const options = { image, onPullProgress, logger };
  expect(await errorOf(envWith({ ...options, pull: "never" }).connect())).toMatchObject({ reason: "image_not_found" });
  expect(await outputOf(envWith(options), "ls /published")).toBe("/published");
  expect(steps).toContainEqual(expect.objectContaining({ image, status: "Pull complete", layer: expect.any(String) }));
  expect(steps.some(({ currentBytes, totalBytes }) => currentBytes > 0 && totalBytes >= currentBytes)).toBe(true);
  expect(logger.lines).toEqual(["onPullProgress failed: the caller's own fault"]);

  const count = steps.length;
  await outputOf(envWith(options), "true");
  expect(steps.length).toBe(count);
  await outputOf(envWith({ ...options, pull: "always" }), "true");
  expect(steps.at(-1).status).toContain("up to date");
});

test("a tag that does not exist is image_not_found, and a name without one means latest alone", async () => {
  const { image, missingTag } = await published();
  for (const name of [missingTag, image.replace(/:1$/, ""), `sha256:${"0".repeat(64)}`]) {
    const error = await errorOf(envWith({ image: name }).connect());
    expect(error).toMatchObject({ code: "connect_failed", reason: "image_not_found", retryable: false });
  }
  expect(await has(image)).toBe(false);
});

test("a download that is cut, stalls or is aborted fails with its reason and leaves nothing", async () => {
  const [cut, stalled, aborted] = await Promise.all(
    [{ cut: true }, { stalled: true }, { stalled: true }].map(published),
  );
  const controller = new AbortController();
  const errors = await Promise.all([
    errorOf(envWith({ image: cut.image }).connect()),
    errorOf(envWith({ image: stalled.image, pullIdleTimeoutMs: 1000 }).connect()),
    errorOf(envWith({ image: aborted.image, onPullProgress: () => controller.abort() }).connect(controller.signal)),
  ]);
  expect(errors).toMatchObject([
    { code: "connect_failed", reason: "pull_failed", retryable: true, message: expect.stringContaining("EOF") },
    { code: "connect_failed", reason: "timeout", message: expect.stringContaining("pullIdleTimeoutMs") },
    { code: "aborted" },
  ]);
  expect(await leftovers()).toEqual([]);
});

test("a private image needs the right login, and a wrong one is in no error or log", async () => {
  const { image, credentials } = await published({ private: true });
  const logger = recordingLogger();
  const failureWith = (auth) => errorOf(envWith({ image, auth, logger }).connect());
  const errors = [
    await failureWith(undefined),
    await failureWith({ ...credentials, password: "hunter2" }),
    await failureWith({ ...credentials, registry: "another.test" }),
  ];
  write(".docker/config.json", { credsStore: "broken" });
  helper("broken", "echo hunter2; echo hunter2 >&2; exit 3");
  errors.push(await failureWith(undefined));
  for (const error of errors) expect(error).toMatchObject({ code: "auth_failed", retryable: false });
  expect(errors[3].message).toContain('"docker-credential-broken" failed (3)');
  expect(JSON.stringify([errors, logger.lines])).not.toContain("hunter2");
  expect(await outputOf(envWith({ image, auth: credentials }), "echo ok")).toBe("ok");
});

test("a private image is pulled with the login that docker has stored", async () => {
  const { image, registry, credentials } = await published({ private: true });
  const auth = base64(`${credentials.username}:${credentials.password}`);
  write("settings/config.json", { auths: { [registry]: { auth } } });
  vi.stubEnv("DOCKER_CONFIG", inHome("settings"));
  vi.stubEnv("DOCKER_HOST", labDocker().dockerHost);
  expect(await outputOf(envWith({ image, dockerHost: undefined }), "echo ok")).toBe("ok");
});

test("a registry's login comes from DOCKER_AUTH_CONFIG, its helper, the store, or the file, in that order", async () => {
  const loginFor = (registry, variables) => {
    const client = { variables: { PATH: process.env.PATH, ...variables }, home: inHome() };
    return findCredentials(registry, undefined, client, new AbortController().signal);
  };
  const auths = {
    "https://index.docker.io/v1/": { auth: base64("hub:a:b") },
    "https://a.test/v2/": { auth: base64("file:1") },
    "empty.test": {},
  };
  write(".docker/config.json", { auths });
  expect(await loginFor("docker.io")).toMatchObject({ username: "hub", password: "a:b" });
  expect(await loginFor("a.test")).toMatchObject({ username: "file", serveraddress: "a.test" });
  for (const other of ["a.test:5000", "empty.test"]) expect(await loginFor(other)).toBeUndefined();

  helper("store", `printf '{"Username":"store","Secret":"%s %s"}' "$1" "$(cat)"`);
  helper("token", `echo '{"Username":"<token>","Secret":"t"}'`);
  helper("none", "echo credentials not found in native keychain; exit 1");
  write(".docker/config.json", { auths, credsStore: "store", credHelpers: { "a.test": "token", "b.test": "none" } });
  expect(await loginFor("docker.io")).toMatchObject({ username: "store", password: "get https://index.docker.io/v1/" });
  expect(await loginFor("a.test")).toEqual({ identitytoken: "t", serveraddress: "a.test" });
  expect(await loginFor("b.test")).toBeUndefined();
  expect(await loginFor("a.test", { DOCKER_AUTH_CONFIG: JSON.stringify({ auths }) })).toMatchObject({
    username: "file",
  });
});

test("a login that a registry repeats is blanked out", () => {
  const said = `bad hunter2 in Basic ${base64("me:hunter2")}`;
  expect(withoutSecrets(said, { username: "me", password: "hunter2" })).toBe("bad *** in Basic ***");
});
