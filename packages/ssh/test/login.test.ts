import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { appendFileSync, copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { inspect } from "node:util";
import { expect, test, vi } from "vitest";
import {
  direct,
  failureOf,
  inHome,
  isolateEachTest,
  listen,
  makeKey,
  provision,
  recordingLogger,
  serverForTest,
  sharedServer,
  startAgent,
  whoAmI,
  write,
} from "./fixtures.ts";

const PASSWORD = "pass wörd-7731";
const PASSPHRASE = "phrase-9904";
const ROUTE = 'createCommandEnv({ argv: ["ssh", ';
const INTERACTIVE = ["UsePAM yes", "KbdInteractiveAuthentication yes"];

isolateEachTest();
const lab = sharedServer({ password: PASSWORD });

async function keyless(overrides) {
  return direct(await lab(), { privateKey: undefined, ...overrides });
}

async function authorize(publicKey) {
  const server = await lab();
  appendFileSync(server.outside(`${server.home}/.ssh/authorized_keys`), `${publicKey}\n`);
}

async function authorizedKey(path, options) {
  const key = makeKey(path, options);
  await authorize(key.publicKey);
  return key;
}

function otherKeys(count) {
  return Array.from({ length: count }, (_, index) => makeKey(`other-${index}`).file);
}

test.for([
  ["Ed25519", {}],
  ["ECDSA", { type: "ecdsa" }],
  ["RSA", { type: "rsa" }],
  ["encrypted Ed25519", { passphrase: PASSPHRASE }],
  ["encrypted PEM", { type: "rsa", passphrase: PASSPHRASE, format: ["-m", "PEM"] }],
  ["PKCS #8", { type: "rsa", format: ["-m", "PKCS8"] }],
  ["encrypted PKCS #8", { type: "ecdsa", passphrase: PASSPHRASE, format: ["-m", "PKCS8"] }],
])("a key logs in as text, as bytes and as a file: %s", async ([, kind]) => {
  const { text, file } = await authorizedKey("key", kind);
  const ways = [
    { privateKey: text.replaceAll("\n", "\r\n") },
    { privateKey: new TextEncoder().encode(text) },
    { identityFile: file },
  ];
  for (const way of ways) expect(await whoAmI(await keyless({ ...way, passphrase: PASSPHRASE }))).toBe("lab");
});

test("an Ed25519 key in PKCS #8 logs in", async () => {
  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  const point = Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url");
  const blob = Buffer.concat([Buffer.from("0000000b7373682d6564323535313900000020", "hex"), point]);
  await authorize(`ssh-ed25519 ${blob.toString("base64")}`);
  expect(await whoAmI(await keyless({ privateKey: privateKey.export({ type: "pkcs8", format: "pem" }) }))).toBe("lab");
});

test("the default identities are tried one after another, unless a key is named", async () => {
  makeKey(".ssh/id_ecdsa", { type: "ecdsa" });
  await authorizedKey(".ssh/id_ed25519");
  expect(await whoAmI(await keyless())).toBe("lab");
  const error = await failureOf(await keyless({ identityFile: "~/missing" }));
  expect(error.message).toContain(`${inHome("missing")} was not found`);
});

test.for(["ed25519", "ecdsa", "rsa"])(
  "the agent of SSH_AUTH_SOCK signs with an %s key, unless agent is false",
  async (type) => {
    vi.stubEnv("SSH_AUTH_SOCK", await startAgent([...otherKeys(2), (await authorizedKey("key", { type })).file]));
    expect(await whoAmI(await keyless())).toBe("lab");
    expect((await failureOf(await keyless({ agent: false }))).code).toBe("auth_failed");
  },
);

test.for(["PubkeyAuthentication no", "PreferredAuthentications password"])(
  "%s turns off the keys of the configuration, but not one that the caller gives",
  async (line) => {
    const { file } = await authorizedKey(".ssh/id_ed25519");
    const options = await keyless({ configFile: write("config", line) });
    expect((await failureOf(options)).message).toContain("There was nothing to try");
    expect(await whoAmI({ ...options, identityFile: file })).toBe("lab");
  },
);

test("a full agent does not use up the tries of a named key or a password", async () => {
  const key = await authorizedKey("key");
  const agent = await startAgent(otherKeys(8));
  const configFile = write("config", "IdentitiesOnly yes", `IdentityFile ${key.file}`);
  for (const way of [{ configFile }, { privateKey: key.text }, { password: PASSWORD }]) {
    expect(await whoAmI(await keyless({ agent, ...way }))).toBe("lab");
  }
  const error = await failureOf(await keyless({ agent }));
  expect(error.code).toBe("auth_failed");
  expect(error.message).toContain("IdentitiesOnly");
});

test("a public key file picks its key from a full IdentityAgent", async () => {
  const key = await authorizedKey("key");
  await startAgent([...otherKeys(8), key.file]);
  rmSync(key.file);
  for (const name of ["key.pub", "key"]) {
    const configFile = write("config", "IdentityAgent ~/agent", "IdentitiesOnly yes", `IdentityFile ~/${name}`);
    expect(await whoAmI(await keyless({ configFile }))).toBe("lab");
  }
});

test("an encrypted key without a passphrase works through the agent, and is named if there is none", async () => {
  const key = await authorizedKey("key");
  const agent = await startAgent([key.file]);
  execFileSync("ssh-keygen", ["-q", "-p", "-P", "", "-N", PASSPHRASE, "-f", key.file]);
  rmSync(`${key.file}.pub`);
  const options = await keyless({ identityFile: key.file, configFile: write("config", "IdentitiesOnly yes") });
  expect(await whoAmI({ ...options, agent })).toBe("lab");
  expect((await failureOf(options)).message).toContain(`${key.file} is encrypted: pass its passphrase`);
  expect((await failureOf({ ...options, passphrase: "wrong" })).message).toContain(
    "the passphrase does not decrypt it",
  );
});

test("an agent that is gone or will not sign is passed over, and named if the login fails", async () => {
  const [refused, working] = [await authorizedKey("refused"), await authorizedKey(".ssh/id_ed25519")];
  // A key that needs confirmation cannot sign where there is no one to ask.
  const agent = await startAgent([refused.file], ["-c"]);
  expect(await whoAmI(await keyless({ agent }))).toBe("lab");
  expect(await whoAmI(await keyless({ agent: "~/gone" }))).toBe("lab");
  rmSync(working.file);
  expect((await failureOf(await keyless({ agent }))).message).toContain("the agent refused to sign");
  expect((await failureOf(await keyless({ agent: "~/gone" }))).message).toContain(`${inHome("gone")} does not answer`);
});

test("an abort lets go of an agent that never answers", async () => {
  const controller = new AbortController();
  let closed = false;
  const agent = createServer((socket) =>
    socket.on("data", () => controller.abort()).on("close", () => (closed = true)),
  );
  await listen(agent, { path: inHome("agent") });
  const error = await failureOf(await keyless({ agent: "~/agent" }), { abortSignal: controller.signal });
  expect(error.code).toBe("aborted");
  await expect.poll(() => closed, { timeout: 20_000 }).toBe(true);
});

test.for([
  ["OpenSSH", {}],
  ["keyboard-interactive", { config: [...INTERACTIVE, "PasswordAuthentication no"] }],
  ["Dropbear", { server: "dropbear" }],
])("a password logs in, and a wrong one is refused: %s", async ([, kind]) => {
  const options = direct(await serverForTest({ ...kind, password: PASSWORD }), { privateKey: undefined });
  expect(await whoAmI({ ...options, password: PASSWORD })).toBe("lab");
  expect(await failureOf({ ...options, password: "wrong" })).toMatchObject({ code: "auth_failed", retryable: false });
});

test.for(["publickey,password", "password,publickey"])("a server can ask for %s", async (methods) => {
  const server = await serverForTest({ password: PASSWORD, config: [`AuthenticationMethods ${methods}`] });
  expect(await whoAmI(direct(server, { password: PASSWORD }))).toBe("lab");
  expect((await failureOf(direct(server))).message).toContain("It accepts password.");
});

test("a second prompt does not get the password, and shows the route", async () => {
  const config = [...INTERACTIVE, "PasswordAuthentication no"];
  const server = await serverForTest({ password: PASSWORD, config });
  // The server now asks for a new password once it has the old one.
  const rules = ["auth required pam_unix.so nodelay", "account required pam_debug.so acct=new_authtok_reqd"];
  writeFileSync(server.outside("/etc/pam.d/sshd"), `${[...rules, "password required pam_unix.so"].join("\n")}\n`);
  const { code, message } = await failureOf(direct(server, { privateKey: undefined, password: PASSWORD }));
  expect(code).toBe("auth_failed");
  expect((await failureOf(direct(server, { privateKey: undefined }))).message).toContain(ROUTE);
  expect(message).toMatch(/cannot use the prompt ".*(New|Current) password/);
  expect(message).toContain(ROUTE);
});

test("a login that needs a certificate shows a route through the ssh program that works", async () => {
  const [authority, key] = [makeKey("authority"), makeKey("key")];
  execFileSync("ssh-keygen", ["-q", "-s", authority.file, "-I", "test", "-n", "lab", `${key.file}.pub`]);
  await authorize(`cert-authority ${authority.publicKey}`);
  const configFile = write("config", "BatchMode yes", "IdentitiesOnly yes", "GlobalKnownHostsFile none");
  const error = await failureOf(await keyless({ identityFile: key.file, configFile }));
  expect(error.message).toContain(`the certificate ${key.file}-cert.pub`);
  const [program, ...words] = JSON.parse(/argv: (\[.*\])/.exec(error.message)[1]);
  expect(execFileSync(program, [...words, "id -un"], { encoding: "utf8" })).toBe("lab\n");

  const agent = await startAgent([key.file]);
  expect((await failureOf(await keyless({ agent }))).message).toContain(
    `the certificate in the agent. The ssh program`,
  );
  copyFileSync(`${key.file}-cert.pub`, inHome("certificate"));
  const configured = await failureOf(await keyless({ configFile: write("config", "CertificateFile ~/certificate") }));
  expect(configured.message).toContain("CertificateFile");
});

test("a security key shows the route, and does not stand in the way of another key", async () => {
  const type = "sk-ssh-ed25519@openssh.com";
  const blob = Buffer.concat([Buffer.from([0, 0, 0, type.length]), Buffer.from(type)]);
  write(".ssh/id_ecdsa_sk.pub", `${type} ${blob.toString("base64")}`);
  const { message } = await failureOf(await keyless());
  expect(message).toContain(`the security key ${inHome(".ssh/id_ecdsa_sk")}`);
  expect(message).toContain(ROUTE);
  await authorizedKey(".ssh/id_ed25519");
  expect(await whoAmI(await keyless())).toBe("lab");
});

test("no secret is in an error, a log or the handle", async () => {
  const logger = recordingLogger();
  const key = makeKey("key", { passphrase: PASSPHRASE });
  const options = await keyless({ privateKey: key.text, passphrase: PASSPHRASE, password: PASSWORD });
  const { handle } = await provision(options, { logger });
  const server = await lab();
  expect(handle).toEqual({
    version: 1,
    kind: "ssh",
    host: server.host,
    hostname: server.host,
    port: server.port,
    username: "lab",
    hostKeyFingerprint: server.hostKeys[0].fingerprint,
  });
  const keyLines = readFileSync(key.file, "utf8").split("\n").slice(1, -3);
  const errors = [
    await failureOf({ ...options, username: "nobody-here" }, { logger }),
    await failureOf({ ...options, password: undefined, privateKey: key.text.replace(keyLines[0], "") }, { logger }),
    await failureOf({ ...options, configFile: key.file }, { logger }),
    await failureOf({ ...options, configFile: write("config", `ProxyCommand false ${PASSPHRASE}`) }, { logger }),
  ];
  const everything = inspect([errors, logger.lines], { depth: null, showHidden: true, maxStringLength: null });
  for (const secret of [PASSWORD, PASSPHRASE, ...keyLines]) expect(everything).not.toContain(secret);
});
