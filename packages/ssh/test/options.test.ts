import { ConfigError } from "@execenv/core";
import { expect, test } from "vitest";
import { checkSshOptions } from "../src/options.ts";

const KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nsecret\n-----END OPENSSH PRIVATE KEY-----\n";

function problemWith(options) {
  try {
    checkSshOptions({ host: "web", ...options });
  } catch (error) {
    return error;
  }
}

test.for([
  "web",
  "me@web",
  "me@corp.test@web:2222",
  "ssh://me@web:22",
  "10.0.0.1",
  "::1",
  "fe80::1%eth0",
  "[::1]:22",
  "bücher",
])("%s is a host", (host) => expect(problemWith({ host })).toBeUndefined());

test.for([
  "",
  "-oProxyCommand=x",
  "a b",
  "a;b",
  "$(id)",
  "a\nb",
  "web:0",
  "web:65536",
  "@web",
  "me:secret@web",
  undefined,
])("%j is not a host", (host) => {
  const error = problemWith({ host });
  expect(error).toBeInstanceOf(ConfigError);
  expect(error.key).toEqual(["host"]);
  expect(error.message).not.toContain("secret");
});

test.for([
  [{ privateKey: "~/.ssh/id_ed25519" }, /a path goes in identityFile/],
  [{ privateKey: "ssh-ed25519 AAAAsecret" }, /not a public one/],
  [{ privateKey: KEY.replaceAll("\n", "\\n") }, /in place of its line breaks/],
  [{ identityFile: KEY }, /goes in privateKey/],
  [{ identityFile: [] }, /empty list/],
  [{ password: ["secret"] }, /must be a string/],
  [{ passphrase: 7 }, /must be a string/],
  [{ port: "22" }, /whole number/],
  [{ agent: true }, /leave it out/],
  [{ hostKeyFingerprint: "MD5:aa:bb" }, /SHA256:/],
  [{ hostKeyFingerprint: ["secret"] }, /SHA256:/],
  [{ keepAliveMs: 0 }, /positive/],
  [{ knownHostFile: "x" }, /Did you mean "knownHostsFile"/],
])("bad options are refused with the way out and without a secret: %#", ([options, message]) => {
  const error = problemWith(options);
  expect(error).toMatchObject({ code: "config.invalid", key: Object.keys(options) });
  expect(error.message).toMatch(message);
  expect(error.message).not.toContain("secret");
});
