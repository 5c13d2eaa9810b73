import { setTimeout as sleep } from "node:timers/promises";
import { show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { NetworkInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { explain, hasStatus, Refusal } from "../errors.ts";

/** The one network that all default sandboxes of a daemon join. With one each, its address pools would end at 31. */
export const SANDBOX_NETWORK: string = "execenv";

const ICC = "com.docker.network.bridge.enable_icc";
const MASQUERADE = "com.docker.network.bridge.enable_ip_masquerade";
const INTERFACE_NAME = "com.docker.network.bridge.name";
/** The daemon applies its settings for these only to its default bridge. */
const INHERITED_OPTIONS = ["com.docker.network.driver.mtu", "com.docker.network.bridge.host_binding_ipv4"];

/** What the daemon says when others are creating the network too. Each attempt holds an address pool for a moment. */
const LOST_RACE = /already exists|conflicts with network|address pool/i;
const RACE_LIMIT_MS = 5000;
const POLL_MS = 50;

/** Runtimes with a network stack of their own, which cannot reach the name server that Docker puts in a container. */
const RUNTIMES_WITHOUT_DNS = /runsc|gvisor|kata/i;
/** Docker 20.10. Later daemons report `BridgeNfIptables` as it was when they started, or not at all. */
const LAST_API_WITH_FILTER_STATE = 41;
/** The version from which Podman comes with pasta, in place of slirp4netns. */
const FIRST_PODMAN_WITH_PASTA = 5;

/**
 * Gives the name of a network on which containers cannot reach each other, and creates it if need be. It rejects on a
 * daemon that cannot provide one.
 */
export async function isolatingNetwork(
  daemon: Daemon,
  { name, runtime }: { name: string; runtime: string | undefined },
  abortSignal: AbortSignal,
): Promise<string> {
  if (daemon.podmanVersion) return podmanNetwork(daemon, daemon.podmanVersion, abortSignal);
  const networks = await listNetworks(daemon, abortSignal);
  const bridge = networks.find(({ Name }) => Name === "bridge");
  // A daemon without a default bridge gives its containers no network, and ours must not gain one.
  if (!bridge) return "none";
  const defaults = bridge.Options ?? {};
  if (defaults[ICC] === undefined) throw cannotIsolate("its bridges have no enable_icc option");
  // No request tells whether iptables is off, but the daemon then turns masquerading off too.
  if (defaults[MASQUERADE] === "false") throw cannotIsolate("it runs with iptables or ip-masq off");
  if (defaults[ICC] === "false") return bridge.Name;
  if (runtime && RUNTIMES_WITHOUT_DNS.test(runtime)) {
    throw cannotIsolate(`the runtime ${show(runtime)} resolves names only on the default bridge, where icc is on`);
  }

  const existing = networks.filter(({ Name }) => Name === name);
  const found = existing.length > 0 ? existing : await createNetwork(daemon, name, defaults, abortSignal);
  if (!found.every(isolates)) {
    const fault = `its network ${show(name)} is not an IPv4-only bridge with enable_icc=false`;
    throw cannotIsolate(fault, `Run "docker network rm ${name}", and it is created anew. Or set`);
  }
  await checkFiltering(daemon, abortSignal);
  return name;
}

/** Podman's bridges cannot isolate. Without root it can give each container a network in user space, which no other shares. */
async function podmanNetwork(daemon: Daemon, version: number, abortSignal: AbortSignal): Promise<string> {
  const { Rootless } = await explained("read its settings", daemon.api(abortSignal).info());
  if (!Rootless) throw cannotIsolate("it is Podman, and runs as root", "Use rootless Podman. Or set");
  return version >= FIRST_PODMAN_WITH_PASTA ? "pasta" : "slirp4netns";
}

/** Most daemons filter only IPv4 between containers. */
function isolates({ Driver, Options, EnableIPv6 }: NetworkInspectInfo): boolean {
  return Driver === "bridge" && Options?.[ICC] === "false" && !EnableIPv6;
}

/** Gives the networks of that name, once this request or a concurrent one has created it. */
async function createNetwork(
  daemon: Daemon,
  name: string,
  defaults: Readonly<Record<string, string>>,
  abortSignal: AbortSignal,
): Promise<NetworkInspectInfo[]> {
  const inherited = Object.entries(defaults).filter(([option]) => INHERITED_OPTIONS.includes(option));
  // Before Docker 25, concurrent requests can each create a network of one name, but never two on one interface.
  const Options = { ...Object.fromEntries(inherited), [ICC]: "false", [INTERFACE_NAME]: `br-${name}` };
  const request = { Name: name, Driver: "bridge", CheckDuplicate: true, EnableIPv6: false, Options };
  let problem = "the network was removed at once";
  try {
    await daemon.api(abortSignal).createNetwork({ _query: {}, _body: request } as never);
  } catch (thrown) {
    if (!(thrown instanceof Refusal) || thrown.status > 501) throw explain("create a network", thrown);
    problem = `it could not create the network ${show(name)}: ${thrown.message}`;
    if (!LOST_RACE.test(thrown.message)) throw cannotIsolate(problem);
  }
  for (const deadline = performance.now() + RACE_LIMIT_MS; performance.now() < deadline; await sleep(POLL_MS)) {
    const found = (await listNetworks(daemon, abortSignal)).filter(({ Name }) => Name === name);
    if (found.length > 0) return found;
  }
  throw cannotIsolate(problem);
}

function listNetworks(daemon: Daemon, abortSignal: AbortSignal): Promise<NetworkInspectInfo[]> {
  return explained("list its networks", daemon.api(abortSignal).listNetworks());
}

/** A daemon turns the filtering of bridges on as it creates the network, but it can be turned off afterwards. */
async function checkFiltering(daemon: Daemon, abortSignal: AbortSignal): Promise<void> {
  if (daemon.apiVersion > LAST_API_WITH_FILTER_STATE) return;
  const { BridgeNfIptables } = await explained("read its settings", daemon.api(abortSignal).info());
  if (BridgeNfIptables === false) throw cannotIsolate("br_netfilter is not loaded, or bridge-nf-call-iptables is 0");
}

/** A proxy in front of the daemon may allow only requests about containers. */
async function explained<T>(action: string, request: Promise<T>): Promise<T> {
  try {
    return await request;
  } catch (thrown) {
    throw hasStatus(thrown, 403) ? cannotIsolate(`it does not let you ${action}`) : explain(action, thrown);
  }
}

function cannotIsolate(cause: string, advice: string = "Set"): Error {
  const choices = 'the option "network" to "none", or to "bridge" to accept that they can.';
  const message = `This Docker daemon cannot keep sandboxes from reaching each other: ${cause}. ${advice} ${choices}`;
  return permanentFailure("no_isolation", message);
}
