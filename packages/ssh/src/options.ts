import type { CommonOptions } from "@execenv/core";
import {
  checkOptions,
  commonOptionRules,
  type OptionsOf,
  type Rule,
  refine,
  required,
  rules,
} from "@execenv/core/adapter";
import { checkedBy, secret } from "@execenv/core/internal";
import { parseDestination } from "./destination.ts";

function oneOrSeveral(item: Rule<string>): Rule<string | readonly string[]> {
  const list = rules.listOf(item);
  return checkedBy(rules.anyOf(item, list), (value) => {
    if (!Array.isArray(value)) return item(value);
    return value.length === 0 ? "must not be an empty list" : list(value);
  });
}

/** Refuses a key's content in place of its path, since errors about a path show the path. */
const localPath = refine(rules.localPath, (path) =>
  /\n|PRIVATE KEY/.test(path) ? "must be a path; the content of a key goes in privateKey" : undefined,
);

const localPathOrFalse = checkedBy(rules.anyOf(rules.boolean, localPath), (value) => {
  if (value === true) return "must be a path or false; leave it out for the default";
  return value === false ? undefined : localPath(value);
}) as Rule<string | false>;

const destination = refine(rules.text, (text) =>
  parseDestination(text)
    ? undefined
    : 'must be an alias, a name or an address, as in "build-1" or "user@10.0.0.5:2222", without a password',
);

const privateKey = refine(rules.content, (content) => {
  const text = Buffer.from(content).toString();
  if (/PRIVATE KEY-----\\n/.test(text)) return "has \\n in place of its line breaks";
  if (/PRIVATE KEY-----|^PuTTY-User-Key-File/m.test(text)) return undefined;
  if (/^(ssh|ecdsa|sk)-\S+ AAAA/.test(text)) return "must be a private key, not a public one";
  return "must be the content of a key (-----BEGIN … PRIVATE KEY-----); a path goes in identityFile";
});

const fingerprint = refine(rules.text, (text) =>
  /^SHA256:[A-Za-z0-9+/]{43}=?$/.test(text)
    ? undefined
    : 'must be "SHA256:" and 43 characters, as ssh-keygen -l prints it',
);

export const sshOptionRules = {
  ...commonOptionRules,
  /** An alias of the SSH configuration, a name or an address. `user@host` and `user@host:port` work too. */
  host: required(destination),
  /** By default, the configuration's `Port`, or 22. */
  port: rules.integer(1, 65_535),
  /** By default, the configuration's `User`, or the local user. */
  username: refine(rules.text, (name) => (/\p{Cc}/u.test(name) ? "must not contain a control character" : undefined)),
  /** The content of a private key. It is offered first, and replaces the default identities. */
  privateKey: secret(privateKey),
  /** The path of a private key, or several, as with `ssh -i`. */
  identityFile: oneOrSeveral(localPath),
  /** Decrypts encrypted keys. Without it, an encrypted key works only if the agent holds it. */
  passphrase: secret(rules.string),
  /** For `password` and `keyboard-interactive` logins. */
  password: secret(rules.string),
  /** The agent's socket, or `false` for no agent. By default, `IdentityAgent` or `$SSH_AUTH_SOCK`. */
  agent: localPathOrFalse,
  /** The file to read instead of `~/.ssh/config` and the system's file, as with `ssh -F`. With `false`, no file is read. */
  configFile: localPathOrFalse,
  /** The only file of known hosts, for jump hosts too. By default, the files that `ssh` reads. */
  knownHostsFile: localPath,
  /** The host key must have this fingerprint (`SHA256:…`), or one of these. No known hosts are then needed. */
  hostKeyFingerprint: oneOrSeveral(fingerprint),
  /** Trusts and records the key of a host that has no key on record. A changed key is still refused. */
  acceptNewHostKey: rules.boolean,
  /** The server is probed after this long without traffic. By default, `ServerAliveInterval`, or 15 s. */
  keepAliveMs: rules.duration,
};

/**
 * Options of {@link createSshEnv}. Each wins over the SSH configuration, as a flag of `ssh` does. Paths are the
 * client's, and may start with `~/`. The user, port, keys, password and fingerprints are for `host`, not for its jump hosts.
 */
export interface SshOptions extends CommonOptions, OptionsOf<typeof sshOptionRules> {}

/** Throws a `ConfigError` for options that cannot work. */
export function checkSshOptions(options: SshOptions): void {
  checkOptions("createSshEnv", options, sshOptionRules);
}
