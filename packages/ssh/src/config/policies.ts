import { join } from "node:path";
import type { SshOptions } from "../options.ts";
import type { Directive } from "./directives.ts";
import { type LocalUser, localPath, userFiles } from "./local-user.ts";
import type { Settings } from "./settings.ts";
import { expand, type HostInfo, type Tokens } from "./tokens.ts";

const DEFAULT_IDENTITIES = ["id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "id_dsa"];
const WINDOWS_AGENT = "\\\\.\\pipe\\openssh-ssh-agent";

/** The inputs from which a host's policies are computed. */
export interface HostContext {
  host: HostInfo;
  settings: Settings;
  options: Omit<SshOptions, "host">;
  local: LocalUser;
  tokens: Tokens;
}

/** How to verify a server's host key. */
export interface HostKeyPolicy {
  /** The server's name in known_hosts files: `host`, `[host]:port` or its `HostKeyAlias`. */
  name: string;
  /** The name to look up if known_hosts has no entry for `name`. */
  nameWithoutPort: string;
  /** The user's known_hosts files. A new host key is appended to the first. */
  userFiles: string[];
  systemFiles: string[];
  pinnedFingerprints: string[];
  acceptNew: boolean;
  hashNames: boolean;
  /** Configured sources of host keys that OpenSSH's `ssh` supports and the ssh2 library does not. */
  unsupported: string[];
}

/** The credentials that a login may try. */
export interface LoginPolicy {
  usesKeys: boolean;
  privateKey: Buffer | undefined;
  /** `origin` decides when a key is offered, and whether a missing file is mentioned in a login error. */
  identityFiles: { path: string; origin: "option" | "config" | "default" }[];
  identitiesOnly: boolean;
  agent: string | undefined;
  passphrase: string | undefined;
  password: string | undefined;
  /** Configured login methods that OpenSSH's `ssh` supports and the ssh2 library does not. */
  unsupported: string[];
}

export function hostKeyPolicy(context: HostContext): HostKeyPolicy {
  const { host, settings, options, local } = context;
  const files = (name: string): string[] | undefined => {
    const directive = settings.first(name);
    return directive?.words.filter((word) => word !== "none").map((word) => pathOf(word, directive, context));
  };
  const onlyFiles = options.knownHostsFile === undefined ? undefined : [localPath(options.knownHostsFile, local)];
  const systemFiles = ["ssh_known_hosts", "ssh_known_hosts2"].map((name) => join(local.systemDir, name));
  const checking = settings.choice("stricthostkeychecking", ["yes", "ask", "accept-new", "no", "off"]) ?? "ask";
  return {
    name: host.hostKeyAlias ?? (host.port === 22 ? host.hostname : `[${host.hostname}]:${host.port}`),
    nameWithoutPort: host.hostKeyAlias ?? host.hostname,
    userFiles: onlyFiles ?? files("userknownhostsfile") ?? userFiles(["known_hosts", "known_hosts2"], local),
    systemFiles: onlyFiles ? [] : (files("globalknownhostsfile") ?? systemFiles),
    pinnedFingerprints: [options.hostKeyFingerprint ?? []].flat().map((pin) => pin.replace(/=$/, "")),
    acceptNew: options.acceptNewHostKey ?? (checking !== "yes" && checking !== "ask"),
    hashNames: settings.flag("hashknownhosts", false),
    unsupported: enabledKeywords(["KnownHostsCommand", "VerifyHostKeyDNS"], settings),
  };
}

export function loginPolicy(context: HostContext): LoginPolicy {
  const { settings, options } = context;
  return {
    usesKeys: usesKeys(context),
    privateKey: options.privateKey === undefined ? undefined : Buffer.from(options.privateKey),
    identityFiles: identityFilesOf(context),
    identitiesOnly: settings.flag("identitiesonly", false),
    agent: agentOf(context),
    passphrase: options.passphrase,
    password: options.password,
    unsupported: enabledKeywords(
      ["CertificateFile", "PKCS11Provider", "HostbasedAuthentication", "ControlPath"],
      settings,
    ),
  };
}

/** Whether to try public keys. A key in the options is always tried, because options override the configuration. */
function usesKeys({ settings, options }: HostContext): boolean {
  const preferred = settings.word("preferredauthentications")?.split(",").includes("publickey") ?? true;
  const allowed = settings.choice("pubkeyauthentication", ["yes", "no", "unbound", "host-bound"]) !== "no";
  return (preferred && allowed) || options.privateKey !== undefined || options.identityFile !== undefined;
}

function identityFilesOf(context: HostContext): LoginPolicy["identityFiles"] {
  const { settings, options, local } = context;
  const fromOptions = [options.identityFile ?? []].flat().map((path) => localPath(path, local));
  const directives = settings.all("identityfile");
  if (fromOptions.length + directives.length === 0 && options.privateKey === undefined) {
    return userFiles(DEFAULT_IDENTITIES, local).map((path) => ({ path, origin: "default" }));
  }
  const configured = directives.flatMap((directive) => {
    const [word = "none"] = directive.words;
    return word === "none" ? [] : [pathOf(word, directive, context)];
  });
  return [...new Set([...fromOptions, ...configured])].map((path) => ({
    path,
    origin: fromOptions.includes(path) ? "option" : "config",
  }));
}

function agentOf(context: HostContext): string | undefined {
  const { settings, options, local } = context;
  if (options.agent !== undefined) return options.agent === false ? undefined : localPath(options.agent, local);
  const directive = settings.first("identityagent");
  const [word = "SSH_AUTH_SOCK"] = directive?.words ?? [];
  if (!directive || word === "SSH_AUTH_SOCK") {
    return local.variables.SSH_AUTH_SOCK || (process.platform === "win32" ? WINDOWS_AGENT : undefined);
  }
  if (/^\$\w+$/.test(word)) return local.variables[word.slice(1)] || undefined;
  return word === "none" ? undefined : pathOf(word, directive, context);
}

function pathOf(word: string, directive: Directive, { tokens, local }: HostContext): string {
  return localPath(expand(word, directive, tokens, local.variables), local);
}

function enabledKeywords(keywords: string[], settings: Settings): string[] {
  return keywords.filter((keyword) => settings.isSet(keyword.toLowerCase()) && settings.isOn(keyword.toLowerCase()));
}
