import { MAX_TIMER_MS } from "@execenv/core/adapter";
import { type Destination, parseDestination } from "../destination.ts";
import { badConfig, type Named, unsupported } from "../errors.ts";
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

/** All that is needed to log in to one server, be it the target or a jump host. */
export interface Endpoint extends Named {
  username: string;
  via: { jump: Endpoint } | { command: string } | { family: 0 | 4 | 6; localAddress: string | undefined };
  hostKeys: HostKeyPolicy;
  login: LoginPolicy;
  /** Lists as the configuration has them, which may start with `+`, `-` or `^`. */
  algorithms: Record<"kex" | "cipher" | "hmac" | "serverHostKey", string | undefined>;
  variables: Record<string, string>;
  keepAliveMs: number;
  keepAliveCount: number;
  connectTimeoutMs: number;
}

interface Request {
  destination: Destination;
  options: Omit<SshOptions, "host">;
  /** The hosts before this one in a `ProxyJump` list. They replace its own proxy. */
  jumps: Destination[];
  depth: number;
}

/** Lays the options over the SSH configuration, for the host and for each jump host on the way to it. */
export function resolveEndpoint(options: SshOptions, local: LocalUser, abortSignal: AbortSignal): Promise<Endpoint> {
  const { host, user, port } = parseDestination(options.host) ?? { host: options.host };
  const destination = { host, user: options.username ?? user, port: options.port ?? port };
  return resolve({ destination, options, jumps: [], depth: 0 }, local, abortSignal);
}

async function resolve(request: Request, local: LocalUser, abortSignal: AbortSignal): Promise<Endpoint> {
  const { destination, options } = request;
  const reader = new ConfigReader(destination, local, abortSignal);
  await reader.read(options.configFile);
  const { settings, host } = reader;
  const { alias, hostname, port, username } = host;
  if (username === undefined) throw badConfig(`The local user has no name to log in to ${alias} with. Pass username.`);
  const named = { alias, hostname, port, sshArguments: sshArguments(request, local) };
  const context = { host, settings, options, local, tokens: tokensOf(host, local) };
  if (settings.isUsed("revokedhostkeys")) throw unsupported(named, "RevokedHostKeys");
  if (settings.isUsed("bindinterface")) throw unsupported(named, "BindInterface");
  return {
    ...named,
    username,
    via: await findWay(request, context, named, abortSignal),
    hostKeys: hostKeyPolicy(context),
    login: loginPolicy(context),
    algorithms: {
      kex: settings.word("kexalgorithms"),
      cipher: settings.word("ciphers"),
      hmac: settings.word("macs"),
      serverHostKey: settings.word("hostkeyalgorithms"),
    },
    variables: variablesOf(settings),
    keepAliveMs: timer(options.keepAliveMs ?? settings.milliseconds("serveraliveinterval") ?? DEFAULT_KEEP_ALIVE_MS),
    keepAliveCount: settings.count("serveralivecountmax") ?? 3,
    connectTimeoutMs: timer(
      options.connectTimeoutMs ?? settings.milliseconds("connecttimeout") ?? DEFAULT_CONNECT_TIMEOUT_MS,
    ),
  };
}

async function findWay(
  request: Request,
  { settings, tokens, local }: HostContext,
  named: Named,
  abortSignal: AbortSignal,
): Promise<Endpoint["via"]> {
  let { jumps } = request;
  const proxy = jumps.length === 0 && settings.isUsed("proxy") ? settings.first("proxy") : undefined;
  if (proxy?.keyword === "proxycommand") {
    if (settings.flag("proxyusefdpass", false)) throw unsupported(named, "ProxyUseFdpass");
    return { command: expandCommand(proxy.text, proxy, tokens) };
  }
  if (proxy) {
    if (request.depth >= MAX_JUMPS) throw badDirective(proxy, `the way to ${named.alias} leads through itself`);
    jumps = parseJumps(expand(proxy.words[0] ?? "", proxy, tokens), proxy);
  }
  const destination = jumps.at(-1);
  if (!destination) {
    const family = ({ any: 0, inet: 4, inet6: 6 } as const)[
      settings.choice("addressfamily", ["any", "inet", "inet6"]) ?? "any"
    ];
    return { family, localAddress: settings.word("bindaddress") };
  }
  const { configFile, knownHostsFile, acceptNewHostKey, agent, passphrase, keepAliveMs, connectTimeoutMs } =
    request.options;
  const options = { configFile, knownHostsFile, acceptNewHostKey, agent, passphrase, keepAliveMs, connectTimeoutMs };
  const jump = await resolve(
    { destination, options, jumps: jumps.slice(0, -1), depth: request.depth + 1 },
    local,
    abortSignal,
  );
  return { jump };
}

function parseJumps(list: string, directive: Directive): Destination[] {
  return list.split(",").map((entry) => {
    const destination = parseDestination(entry);
    if (!destination) throw badDirective(directive, "ProxyJump must list [user@]host[:port]");
    return destination;
  });
}

function sshArguments({ destination: { host, user, port }, options }: Request, local: LocalUser): string[] {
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

function timer(milliseconds: number): number {
  return Math.min(milliseconds, MAX_TIMER_MS);
}
