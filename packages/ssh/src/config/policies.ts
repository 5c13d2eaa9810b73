import { join } from "node:path";
import type { SshOptions } from "../options.ts";
import type { Directive } from "./directives.ts";
import { type LocalUser, localPath, userFiles } from "./local-user.ts";
import type { Settings } from "./settings.ts";
import { expand, type HostFacts, type Tokens } from "./tokens.ts";

const DEFAULT_IDENTITIES = ["id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "id_dsa"];
const WINDOWS_AGENT = "\\\\.\\pipe\\openssh-ssh-agent";

/** A host whose configuration has been read. */
export interface HostContext {
  host: HostFacts;
  settings: Settings;
  options: Omit<SshOptions, "host">;
  local: LocalUser;
  tokens: Tokens;
}

/** Which key a server may have. */
export interface HostKeyPolicy {
  /** What known hosts call the server: `host`, `[host]:port` or its `HostKeyAlias`. */
  name: string;
  /** An entry without the port also vouches for a key, if there is none with it. */
  nameWithoutPort: string;
  /** A new key is recorded in the first. */
  userFiles: string[];
  systemFiles: string[];
  pins: string[];
  acceptNew: boolean;
  hashNames: boolean;
  /** Configured sources of host keys that only the ssh program can ask. */
  unsupported: string[];
}

/** What a login may try. */
export interface LoginPolicy {
  usesKeys: boolean;
  privateKey: Buffer | undefined;
  /** `origin` decides a key's turn, and whether its absence is worth a mention. */
  identityFiles: { path: string; origin: "option" | "config" | "default" }[];
  identitiesOnly: boolean;
  agent: string | undefined;
  passphrase: string | undefined;
  password: string | undefined;
  /** Configured ways to log in that only the ssh program has. */
  unsupported: string[];
}

export function hostKeyPolicy(context: HostContext): HostKeyPolicy {
  const { host, settings, options, local } = context;
  const files = (name: string): string[] | undefined => {
    const directive = settings.first(name);
    return directive?.words.filter((word) => word !== "none").map((word) => pathOf(word, directive, context));
  };
  const only = options.knownHostsFile === undefined ? undefined : [localPath(options.knownHostsFile, local)];
  const systemFiles = ["ssh_known_hosts", "ssh_known_hosts2"].map((name) => join(local.systemDir, name));
  const checking = settings.choice("stricthostkeychecking", ["yes", "ask", "accept-new", "no", "off"]) ?? "ask";
  return {
    name: host.hostKeyAlias ?? (host.port === 22 ? host.hostname : `[${host.hostname}]:${host.port}`),
    nameWithoutPort: host.hostKeyAlias ?? host.hostname,
    userFiles: only ?? files("userknownhostsfile") ?? userFiles(["known_hosts", "known_hosts2"], local),
    systemFiles: only ? [] : (files("globalknownhostsfile") ?? systemFiles),
    pins: [options.hostKeyFingerprint ?? []].flat().map((pin) => pin.replace(/=$/, "")),
    acceptNew: options.acceptNewHostKey ?? (checking !== "yes" && checking !== "ask"),
    hashNames: settings.flag("hashknownhosts", false),
    unsupported: inUse(["KnownHostsCommand", "VerifyHostKeyDNS"], settings),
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
    unsupported: inUse(["CertificateFile", "PKCS11Provider", "HostbasedAuthentication", "ControlPath"], settings),
  };
}

/** A key that the caller gave is tried whatever the configuration says, as options win over it. */
function usesKeys({ settings, options }: HostContext): boolean {
  const preferred = settings.word("preferredauthentications")?.split(",").includes("publickey") ?? true;
  const allowed = settings.choice("pubkeyauthentication", ["yes", "no", "unbound", "host-bound"]) !== "no";
  return (preferred && allowed) || options.privateKey !== undefined || options.identityFile !== undefined;
}

function identityFilesOf(context: HostContext): LoginPolicy["identityFiles"] {
  const { settings, options, local } = context;
  const given = [options.identityFile ?? []].flat().map((path) => localPath(path, local));
  const directives = settings.all("identityfile");
  if (given.length + directives.length === 0 && options.privateKey === undefined) {
    return userFiles(DEFAULT_IDENTITIES, local).map((path) => ({ path, origin: "default" }));
  }
  const configured = directives.flatMap((directive) => {
    const [word = "none"] = directive.words;
    return word === "none" ? [] : [pathOf(word, directive, context)];
  });
  return [...new Set([...given, ...configured])].map((path) => ({
    path,
    origin: given.includes(path) ? "option" : "config",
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

function inUse(keywords: string[], settings: Settings): string[] {
  return keywords.filter((keyword) => settings.isUsed(keyword.toLowerCase()) && settings.isOn(keyword.toLowerCase()));
}
