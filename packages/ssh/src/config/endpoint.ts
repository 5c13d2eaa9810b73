import { MAX_TIMER_MS } from "@execenv/core/adapter";
import { type Destination, parseDestination } from "../destination.ts";
import { badConfig, type ServerName, unsupported } from "../errors.ts";
import type { SshOptions } from "../options.ts";
import { badDirective, type Directive } from "./directives.ts";
import { type LocalUser, localPath } from "./local-user.ts";
import { type HostContext, type HostKeyPolicy, hostKeyPolicy, type LoginPolicy, loginPolicy } from "./policies.ts";
import { ConfigReader } from "./reader.ts";
import type { Settings } from "./settings.ts";
import { expand, expandCommand, tokensOf } from "./tokens.ts";

const DEFAULT_KEEP_ALIVE_MS = 15_000;
const DEFAULT_CONNECT_TIMEOUT_MS = 30_000;
const MAX_JUMPS = 16;
const IP_VERSIONS = { any: 0, inet: 4, inet6: 6 } as const;

/** The resolved settings for logging in to one server: the target or a jump host. */
export interface Endpoint extends ServerName {
  username: string;
  via: { jump: Endpoint } | { command: string } | { family: 0 | 4 | 6; localAddress: string | undefined };
  hostKeys: HostKeyPolicy;
  login: LoginPolicy;
  /** Comma-separated lists from the SSH configuration, not yet parsed. Each may start with `+`, `-` or `^`. */
  algorithms: Record<"kex" | "cipher" | "hmac" | "serverHostKey", string | undefined>;
  variables: Record<string, string>;
  keepAliveMs: number;
  keepAliveCount: number;
  connectTimeoutMs: number;
}

interface ResolveRequest {
  destination: Destination;
  options: Omit<SshOptions, "host">;
  /** The hosts that precede this host in a `ProxyJump` list. If there are any, its own proxy setting is ignored. */
  jumps: Destination[];
  depth: number;
}

/** Merges the options over the SSH configuration, for the host and for each of its jump hosts. */
export function resolveEndpoint(options: SshOptions, local: LocalUser, abortSignal: AbortSignal): Promise<Endpoint> {
  const { host, user, port } = parseDestination(options.host) ?? { host: options.host };
  const destination = { host, user: options.username ?? user, port: options.port ?? port };
  return resolve({ destination, options, jumps: [], depth: 0 }, local, abortSignal);
}

async function resolve(request: ResolveRequest, local: LocalUser, abortSignal: AbortSignal): Promise<Endpoint> {
  const { destination, options } = request;
  const reader = new ConfigReader(destination, local, abortSignal);
  await reader.read(options.configFile);
  const { settings, host } = reader;
  const { alias, hostname, port, username } = host;
  if (username === undefined) throw badConfig(`The local user has no name to log in to ${alias} with. Pass username.`);
  const serverName = { alias, hostname, port, sshArguments: sshArguments(request, local) };
  const context = { host, settings, options, local, tokens: tokensOf(host, local) };
  if (settings.isSet("revokedhostkeys")) throw unsupported(serverName, "RevokedHostKeys");
  if (settings.isSet("bindinterface")) throw unsupported(serverName, "BindInterface");
  const duration = (option: number | undefined, keyword: string, defaultMs: number): number =>
    Math.min(option ?? settings.milliseconds(keyword) ?? defaultMs, MAX_TIMER_MS);
  return {
    ...serverName,
    username,
    via: await resolveRoute(request, context, serverName, abortSignal),
    hostKeys: hostKeyPolicy(context),
    login: loginPolicy(context),
    algorithms: {
      kex: settings.word("kexalgorithms"),
      cipher: settings.word("ciphers"),
      hmac: settings.word("macs"),
      serverHostKey: settings.word("hostkeyalgorithms"),
    },
    variables: variablesOf(settings),
    keepAliveMs: duration(options.keepAliveMs, "serveraliveinterval", DEFAULT_KEEP_ALIVE_MS),
    keepAliveCount: settings.count("serveralivecountmax") ?? 3,
    connectTimeoutMs: duration(options.connectTimeoutMs, "connecttimeout", DEFAULT_CONNECT_TIMEOUT_MS),
  };
}

async function resolveRoute(
  request: ResolveRequest,
  { settings, tokens, local }: HostContext,
  serverName: ServerName,
  abortSignal: AbortSignal,
): Promise<Endpoint["via"]> {
  let { jumps } = request;
  const proxy = jumps.length === 0 && settings.isSet("proxy") ? settings.first("proxy") : undefined;
  if (proxy?.keyword === "proxycommand") {
    if (settings.flag("proxyusefdpass", false)) throw unsupported(serverName, "ProxyUseFdpass");
    return { command: expandCommand(proxy.text, proxy, tokens) };
  }
  if (proxy) {
    if (request.depth >= MAX_JUMPS) throw badDirective(proxy, `ProxyJump forms a loop at ${serverName.alias}`);
    jumps = parseJumps(expand(proxy.words[0] ?? "", proxy, tokens), proxy);
  }
  const destination = jumps.at(-1);
  if (!destination) {
    const family = IP_VERSIONS[settings.choice("addressfamily", ["any", "inet", "inet6"]) ?? "any"];
    return { family, localAddress: settings.word("bindaddress") };
  }
  const { configFile, knownHostsFile, acceptNewHostKey, agent, passphrase, keepAliveMs, connectTimeoutMs } =
    request.options;
  const options = { configFile, knownHostsFile, acceptNewHostKey, agent, passphrase, keepAliveMs, connectTimeoutMs };
  const jumpRequest = { destination, options, jumps: jumps.slice(0, -1), depth: request.depth + 1 };
  return { jump: await resolve(jumpRequest, local, abortSignal) };
}

function parseJumps(list: string, directive: Directive): Destination[] {
  return list.split(",").map((entry) => {
    const destination = parseDestination(entry);
    if (!destination) throw badDirective(directive, "ProxyJump must list [user@]host[:port]");
    return destination;
  });
}

function sshArguments({ destination: { host, user, port }, options }: ResolveRequest, local: LocalUser): string[] {
  const { configFile, knownHostsFile, identityFile = [] } = options;
  return [
    ...(configFile === undefined ? [] : ["-F", configFile === false ? "none" : localPath(configFile, local)]),
    ...(knownHostsFile === undefined ? [] : ["-o", `UserKnownHostsFile=${knownHostsFile}`]),
    ...[identityFile].flat().flatMap((path) => ["-i", path]),
    ...(port === undefined ? [] : ["-p", String(port)]),
    ...(user === undefined ? [] : ["-l", user]),
    host,
  ];
}

function variablesOf(settings: Settings): Record<string, string> {
  const pairs = (settings.first("setenv")?.words ?? []).map((word) => /^([^=]+)=(.*)$/s.exec(word) ?? []);
  return Object.fromEntries(pairs.reverse().flatMap(([, name, value = ""]) => (name ? [[name, value]] : [])));
}
