import type { CommonOptions } from "@execenv/core";
import { checkOptions, commonOptionRules, type Rule, type Rules, rules } from "@execenv/core/adapter";
import { parseDestination } from "./destination.ts";

/**
 * Options of {@link createSshEnv}. Each wins over the SSH configuration, as a flag of `ssh` does. Paths are the
 * client's, and may start with `~/`. The user, port, keys, password and pins are for `host`, not for its jump hosts.
 */
export interface SshOptions extends CommonOptions {
  /** An alias of the SSH configuration, a name or an address. `user@host` and `user@host:port` work too. */
  host: string;
  /** By default, the configuration's `Port`, or 22. */
  port?: number | undefined;
  /** By default, the configuration's `User`, or the local user. */
  username?: string | undefined;
  /** The content of a private key. It is offered first, and replaces the default identities. */
  privateKey?: string | Uint8Array | undefined;
  /** The path of a private key, or several, as with `ssh -i`. */
  identityFile?: string | readonly string[] | undefined;
  /** Opens encrypted keys. Without it, an encrypted key works only if the agent holds it. */
  passphrase?: string | undefined;
  /** For `password` and `keyboard-interactive` logins. */
  password?: string | undefined;
  /** The agent's socket, or `false` for no agent. By default, `IdentityAgent` or `$SSH_AUTH_SOCK`. */
  agent?: string | false | undefined;
  /** Read instead of `~/.ssh/config` and the system's file, as with `ssh -F`. With `false`, none is read. */
  configFile?: string | false | undefined;
  /** The only file of known hosts, for jump hosts too. By default, those that `ssh` reads. */
  knownHostsFile?: string | undefined;
  /** The host key must have this fingerprint (`SHA256:…`), or one of these. No known hosts are then needed. */
  hostKeyFingerprint?: string | readonly string[] | undefined;
  /** Trusts and records the key of a host that has none on record. A changed key is refused all the same. */
  acceptNewHostKey?: boolean | undefined;
  /** After this much silence the server is probed. By default, `ServerAliveInterval`, or 15 s. */
  keepAliveMs?: number | undefined;
}

const oneOrSeveral =
  (item: Rule): Rule =>
  (value) => {
    if (!Array.isArray(value)) return item(value);
    return value.length === 0 ? "must not be an empty list" : rules.listOf(item)(value);
  };

/** A key that was given in place of its path must not reach a message. */
const localPath: Rule = (value) =>
  rules.path(value) ??
  (/\n|PRIVATE KEY/.test(value as string) ? "must be a path; the content of a key goes in privateKey" : undefined);

const localPathOrFalse: Rule = (value) => {
  if (value === true) return "must be a path or false; leave it out for the default";
  return value === false ? undefined : localPath(value);
};

const destination: Rule = (value) =>
  rules.text(value) ??
  (parseDestination(value as string)
    ? undefined
    : 'must be an alias, a name or an address, as in "build-1" or "user@10.0.0.5:2222", without a password');

const username: Rule = (value) =>
  rules.text(value) ?? (/\p{Cc}/u.test(value as string) ? "must not contain a control character" : undefined);

const privateKey: Rule = (value) => {
  const problem = rules.content(value);
  if (problem) return problem;
  const text = Buffer.from(value as string | Uint8Array).toString();
  if (/PRIVATE KEY-----\\n/.test(text)) return "has \\n in place of its line breaks";
  if (/PRIVATE KEY-----|^PuTTY-User-Key-File/m.test(text)) return undefined;
  if (/^(ssh|ecdsa|sk)-\S+ AAAA/.test(text)) return "must be a private key, not a public one";
  return "must be the content of a key (-----BEGIN … PRIVATE KEY-----); a path goes in identityFile";
};

const fingerprint: Rule = (value) =>
  rules.text(value) ??
  (/^SHA256:[A-Za-z0-9+/]{43}=?$/.test(value as string)
    ? undefined
    : 'must be "SHA256:" and 43 characters, as ssh-keygen -l prints it');

const sshOptionRules: Rules<SshOptions> = {
  ...commonOptionRules,
  host: destination,
  port: rules.integer(1, 65_535),
  username,
  privateKey,
  identityFile: oneOrSeveral(localPath),
  passphrase: rules.string,
  password: rules.string,
  agent: localPathOrFalse,
  configFile: localPathOrFalse,
  knownHostsFile: localPath,
  hostKeyFingerprint: oneOrSeveral(fingerprint),
  acceptNewHostKey: rules.boolean,
  keepAliveMs: rules.duration,
};

/** Throws a `ConfigError` for options that cannot work. */
export function checkSshOptions(options: SshOptions): void {
  checkOptions("createSshEnv", options, sshOptionRules, ["host"]);
}
