import { setTimeout as sleep } from "node:timers/promises";
import { show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { NetworkInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { hasStatus, isFromDaemon, requestFailure } from "../errors.ts";

/** Sandboxes share this network by default. With a network each, Docker's address pools would run out after 31. */
export const SANDBOX_NETWORK: string = "execenv";

/** ICC is inter-container communication. */
const ICC = "com.docker.network.bridge.enable_icc";
const MASQUERADE = "com.docker.network.bridge.enable_ip_masquerade";
const INTERFACE_NAME = "com.docker.network.bridge.name";
/** Options to copy from the default bridge, since the daemon does not apply its own settings to other networks. */
const INHERITED_OPTIONS = ["com.docker.network.driver.mtu", "com.docker.network.bridge.host_binding_ipv4"];

/** The errors of creating the network while other clients create it too. Each attempt briefly holds an address pool. */
const CONCURRENT_CREATE_ERROR = /already exists|conflicts with network|address pool/i;
const CONCURRENT_CREATE_WAIT_MS = 5000;
const POLL_MS = 50;

/** Runtimes with their own network stack, which cannot reach Docker's embedded DNS server. */
const RUNTIMES_WITHOUT_DNS = /runsc|gvisor|kata/i;
/** The API version of Docker 20.10. In later daemons `BridgeNfIptables` is stale or missing. */
const LAST_API_WITH_FILTER_STATE = 41;
/** From this major version on, Podman's rootless networking uses pasta instead of slirp4netns. */
const FIRST_PODMAN_WITH_PASTA = 5;

/**
 * Returns the name of a network on which containers cannot reach each other, and creates the network if it is missing.
 * Rejects if the daemon cannot isolate containers.
 */
export async function ensureIsolatedNetwork(
  daemon: Daemon,
  { name, runtime }: { name: string; runtime: string | undefined },
  abortSignal: AbortSignal,
): Promise<string> {
  if (daemon.podmanVersion) return podmanNetwork(daemon, daemon.podmanVersion, abortSignal);
  const networks = await listNetworks(daemon, abortSignal);
  const bridge = networks.find(({ Name }) => Name === "bridge");
  // A daemon started with --bridge=none gives containers no network, and sandboxes must not bypass that.
  if (!bridge) return "none";
  const defaults = bridge.Options ?? {};
  if (defaults[ICC] === undefined) throw cannotIsolate("its bridges have no enable_icc option");
  // The API does not report whether iptables is off, but masquerading is then off too, and that is reported.
  if (defaults[MASQUERADE] === "false") throw cannotIsolate("it runs with iptables or ip-masq off");
  if (defaults[ICC] === "false") return bridge.Name;
  if (runtime && RUNTIMES_WITHOUT_DNS.test(runtime)) {
    throw cannotIsolate(`the runtime ${show(runtime)} resolves names only on the default bridge, where icc is on`);
  }

  const existing = networks.filter(({ Name }) => Name === name);
  const found = existing.length > 0 ? existing : await createNetwork(daemon, name, defaults, abortSignal);
  if (!found.every(isolates)) {
    const problem = `its network ${show(name)} is not an IPv4-only bridge with enable_icc=false`;
    throw cannotIsolate(problem, `Run "docker network rm ${name}", and it is created anew. Or set`);
  }
  await checkFiltering(daemon, abortSignal);
  return name;
}

/** Podman's bridges cannot isolate containers, but rootless Podman can give each a private user-space network. */
async function podmanNetwork(daemon: Daemon, version: number, abortSignal: AbortSignal): Promise<string> {
  const { Rootless } = await networkRequest("read its settings", daemon.api(abortSignal).info());
  if (!Rootless) throw cannotIsolate("it is Podman, and runs as root", "Use rootless Podman. Or set");
  return version >= FIRST_PODMAN_WITH_PASTA ? "pasta" : "slirp4netns";
}

/** IPv6 must be off, because most daemons apply enable_icc=false only to IPv4. */
function isolates({ Driver, Options, EnableIPv6 }: NetworkInspectInfo): boolean {
  return Driver === "bridge" && Options?.[ICC] === "false" && !EnableIPv6;
}

/** Creates the network, or waits for a concurrent client to create it. Returns all networks with that name. */
async function createNetwork(
  daemon: Daemon,
  name: string,
  defaults: Readonly<Record<string, string>>,
  abortSignal: AbortSignal,
): Promise<NetworkInspectInfo[]> {
  const inherited = Object.entries(defaults).filter(([option]) => INHERITED_OPTIONS.includes(option));
  // Before Docker 25, concurrent requests can create two networks of one name. A fixed interface name prevents that.
  const Options = { ...Object.fromEntries(inherited), [ICC]: "false", [INTERFACE_NAME]: `br-${name}` };
  const request = { Name: name, Driver: "bridge", CheckDuplicate: true, EnableIPv6: false, Options };
  let problem = "the network was removed at once";
  try {
    await daemon.api(abortSignal).createNetwork({ _query: {}, _body: request } as never);
  } catch (thrown) {
    if (!isFromDaemon(thrown)) throw requestFailure("create a network", thrown);
    problem = `it could not create the network ${show(name)}: ${thrown.message}`;
    if (!CONCURRENT_CREATE_ERROR.test(thrown.message)) throw cannotIsolate(problem);
  }
  const deadline = performance.now() + CONCURRENT_CREATE_WAIT_MS;
  while (performance.now() < deadline) {
    const found = (await listNetworks(daemon, abortSignal)).filter(({ Name }) => Name === name);
    if (found.length > 0) return found;
    await sleep(POLL_MS);
  }
  throw cannotIsolate(problem);
}

function listNetworks(daemon: Daemon, abortSignal: AbortSignal): Promise<NetworkInspectInfo[]> {
  return networkRequest("list its networks", daemon.api(abortSignal).listNetworks());
}

/** Checks that the kernel filters bridge traffic. The daemon turns that on, but it can be turned off afterwards. */
async function checkFiltering(daemon: Daemon, abortSignal: AbortSignal): Promise<void> {
  if (daemon.apiVersion > LAST_API_WITH_FILTER_STATE) return;
  const { BridgeNfIptables } = await networkRequest("read its settings", daemon.api(abortSignal).info());
  if (BridgeNfIptables === false) throw cannotIsolate("br_netfilter is not loaded, or bridge-nf-call-iptables is 0");
}

/** Awaits a request, and reports a 403 as `no_isolation`: a proxy may allow only the daemon's container APIs. */
async function networkRequest<T>(action: string, request: Promise<T>): Promise<T> {
  try {
    return await request;
  } catch (thrown) {
    throw hasStatus(thrown, 403) ? cannotIsolate(`it does not let you ${action}`) : requestFailure(action, thrown);
  }
}

function cannotIsolate(cause: string, advice: string = "Set"): Error {
  const choices = 'the option "network" to "none", or to "bridge" to accept that they can.';
  const message = `This Docker daemon cannot keep sandboxes from reaching each other: ${cause}. ${advice} ${choices}`;
  return permanentFailure("no_isolation", message);
}
