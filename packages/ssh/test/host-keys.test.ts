import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import {
  behindProxy,
  direct,
  failureOf,
  inHome,
  isolateEachTest,
  makeKey,
  outputOf,
  provision,
  recordingLogger,
  sharedServer,
  whoAmI,
  write,
} from "./fixtures.ts";

isolateEachTest();
const lab = sharedServer({ hostKeyTypes: ["ed25519", "ecdsa", "rsa"] });

/** Options with a known_hosts file of these lines, in which NAME, PORT and the types of key are filled in. */
async function knowing(lines, overrides) {
  const server = await lab();
  const [ED25519, ECDSA, RSA] = server.hostKeys.map(({ publicKey }) => publicKey);
  const values = {
    NAME: `[127.0.0.1]:${server.port}`,
    PORT: server.port,
    ED25519,
    ECDSA,
    RSA,
    WRONG: makeKey("wrong").publicKey,
  };
  const text = lines.join("\n").replace(/NAME|PORT|ED25519|ECDSA|RSA|WRONG/g, (name) => values[name]);
  return direct(server, { knownHostsFile: write("known_hosts", text), ...overrides });
}

test.for([
  ["[host]:port", ["NAME ED25519"]],
  ["a list", ["other,NAME,10.0.0.1 ED25519 a comment"]],
  ["a wildcard", ["[127.0.?.*]:* ED25519"]],
  ["the host without its port", ["127.0.0.1 ED25519"]],
  ["only an ECDSA key", ["NAME ECDSA"]],
  ["only an RSA key", ["NAME RSA"]],
  ["an old key before the right one", ["NAME WRONG", "NAME ED25519"]],
  ["CRLF, tabs, comments and rubbish", ["# note\r", "\r", "NAME ssh-rsa !!\r", "NAME\r", "  NAME\tED25519\r"]],
  ["a certificate authority beside the key", ["@cert-authority * WRONG", "NAME ED25519"]],
  ["another key that is revoked", ["@revoked * WRONG", "NAME ED25519"]],
])("a host is known by %s", async ([, lines]) => {
  expect(await whoAmI(await knowing(lines))).toBe("lab");
});

test("a host is known by a name that ssh-keygen has hashed", async () => {
  const options = await knowing(["other WRONG", "NAME ECDSA"]);
  execFileSync("ssh-keygen", ["-q", "-H", "-f", options.knownHostsFile], { stdio: "ignore" });
  expect(readFileSync(options.knownHostsFile, "utf8")).not.toContain("127.0.0.1");
  expect(await whoAmI(options)).toBe("lab");
});

test.for([
  ["an empty file", []],
  ["another port", ["[127.0.0.1]:1 ED25519"]],
  ["a negated pattern", ["*,!NAME,!127.0.0.1 ED25519"]],
  ["a wrong key for the host without its port", ["127.0.0.1 WRONG"]],
  ["a line that is commented out", ["#NAME ED25519"]],
])("with %s the host is unknown, and the error has its fingerprint and the remedy", async ([, lines]) => {
  const error = await failureOf(await knowing(lines));
  expect(error).toMatchObject({ code: "host_key_unknown", retryable: false });
  expect(error.message).toContain((await lab()).hostKeys[0].fingerprint);
  expect(error.message).toContain("acceptNewHostKey");
});

test("a wrong key is a changed key even with acceptNewHostKey, and the remedy works", async () => {
  const options = await knowing(["other ED25519", "NAME WRONG"], { acceptNewHostKey: true });
  const error = await failureOf(options);
  expect(error).toMatchObject({ code: "host_key_changed", retryable: false });
  expect(error.message).toContain((await lab()).hostKeys[0].fingerprint);
  expect(error.message).toContain(`${options.knownHostsFile} line 2`);
  execFileSync("sh", ["-c", /run (ssh-keygen .*)\.$/.exec(error.message)[1]], { stdio: "ignore" });
  expect(await whoAmI(options)).toBe("lab");
});

test("a known host that shows a key of another type has changed", async () => {
  const configFile = write("config", "HostKeyAlgorithms ecdsa-*", "StrictHostKeyChecking no");
  expect((await failureOf(await knowing(["NAME WRONG"], { configFile }))).code).toBe("host_key_changed");
});

test("a revoked key is refused, even if it is listed and pinned", async () => {
  const hostKeyFingerprint = (await lab()).hostKeys[0].fingerprint;
  const options = await knowing(["NAME ED25519", "@revoked * ED25519"]);
  for (const overrides of [{}, { hostKeyFingerprint }]) {
    expect(await failureOf({ ...options, ...overrides })).toMatchObject({
      code: "host_key_changed",
      reason: "revoked",
    });
  }
});

test("a host that only a certificate authority vouches for gets the route, and is not accepted as new", async () => {
  const error = await failureOf(await knowing(["@cert-authority * WRONG"], { acceptNewHostKey: true }));
  expect(error.code).toBe("host_key_unknown");
  expect(error.message).toContain('createCommandEnv({ argv: ["ssh", ');
});

test("a pin works for a key of any type, alone or among others, whatever known_hosts says", async () => {
  const options = await knowing(["NAME WRONG"]);
  for (const { fingerprint } of (await lab()).hostKeys) {
    const { handle } = await provision({ ...options, hostKeyFingerprint: [`SHA256:${"A".repeat(43)}`, fingerprint] });
    expect(handle.hostKeyFingerprint).toBe(fingerprint);
  }
});

test("a pin that fits no key is a changed key, whatever known_hosts says", async () => {
  const options = await knowing(["NAME ED25519"], {
    hostKeyFingerprint: `SHA256:${"A".repeat(43)}`,
    acceptNewHostKey: true,
  });
  const error = await failureOf(options);
  expect(error.code).toBe("host_key_changed");
  expect(error.message).toContain((await lab()).hostKeys[0].fingerprint);
});

test("acceptNewHostKey records the key once, on a line of its own", async () => {
  const server = await lab();
  const options = await knowing([]);
  writeFileSync(options.knownHostsFile, "# no line break");
  await provision({ ...options, acceptNewHostKey: true });
  await provision({ ...options, acceptNewHostKey: true });
  const expected = `# no line break\n[127.0.0.1]:${server.port} ${server.hostKeys[0].publicKey}\n`;
  expect(readFileSync(options.knownHostsFile, "utf8")).toBe(expected);
});

test("StrictHostKeyChecking no records a hashed HostKeyAlias that ssh-keygen finds", async () => {
  const lines = ["StrictHostKeyChecking no", "HashKnownHosts yes", "HostKeyAlias Box", "GlobalKnownHostsFile none"];
  await provision(direct(await lab(), { knownHostsFile: undefined, configFile: write("config", ...lines) }));
  const found = execFileSync("ssh-keygen", ["-F", "box", "-f", inHome(".ssh/known_hosts")], { encoding: "utf8" });
  expect(found).toMatch(/^\|1\|\S+ ssh-ed25519 /m);
});

test("GlobalKnownHostsFile vouches for a host too", async () => {
  const server = await lab();
  const configFile = write("config", `GlobalKnownHostsFile ~/missing ${server.knownHostsFile}`);
  expect(await whoAmI(direct(server, { knownHostsFile: undefined, configFile }))).toBe("lab");
  expect(existsSync(inHome(".ssh"))).toBe(false);
});

test("a key that no file keeps still binds the env's later connections", async () => {
  const server = await lab();
  const unpinned = { hostKeyFingerprint: undefined, acceptNewHostKey: true, knownHostsFile: "/dev/null" };
  const { proxy, options } = await behindProxy(server, unpinned);
  const { transport } = await provision(options);
  const channel = await transport.open(["cat"]);
  proxy.cut();
  await expect(channel.exited).rejects.toMatchObject({ code: "transport_lost" });
  // sshd reads its keys anew for each connection.
  const keyFile = server.outside("/.lab/host_ed25519_key");
  const [original, originalPublic] = [readFileSync(keyFile), readFileSync(`${keyFile}.pub`)];
  const other = makeKey("other");
  writeFileSync(keyFile, other.text);
  writeFileSync(`${keyFile}.pub`, other.publicKey);
  const outcome = await outputOf(transport, ["true"]).catch((error) => error);
  writeFileSync(keyFile, original);
  writeFileSync(`${keyFile}.pub`, originalPublic);
  expect(outcome).toMatchObject({ code: "host_key_changed" });
});

test("a key that cannot be recorded is a warning, and a file that cannot be read is an error without a pin", async () => {
  const logger = recordingLogger();
  const options = direct(await lab(), { acceptNewHostKey: true, knownHostsFile: `${write("file")}/below` });
  expect(await whoAmI(options, { logger })).toBe("lab");
  expect(logger.lines.join()).toContain("Could not record");
  expect(await failureOf({ ...options, knownHostsFile: inHome() })).toMatchObject({ reason: "ssh_config" });
  const hostKeyFingerprint = (await lab()).hostKeys[0].fingerprint;
  expect(await whoAmI({ ...options, knownHostsFile: inHome(), hostKeyFingerprint })).toBe("lab");
});
