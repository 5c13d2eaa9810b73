import type { Entry } from "../config/entry.ts";
import type { Config } from "../config/read.ts";
import { Variables } from "../config/variables.ts";

/** The keys of a lane whose values say where it leads, and never hold a secret. Any other may. */
const PUBLIC_KEYS = new Set(
  [
    ["type", "overridable", "policy", "pool", "cache", "scratchpad"],
    ["store", "keep", "exclude", "maxBytes", "endpoint", "region", "allowHttp"],
    ["cwd", "homeDir", "shell", "execTimeoutMs", "connectTimeoutMs", "leaseMs", "keepAliveMs", "workspaceBase"],
    ["host", "port", "username", "identityFile", "agent", "configFile", "knownHostsFile", "hostKeyFingerprint"],
    ["image", "container", "dockerHost", "context", "user", "pull", "mounts", "network", "resources", "runtime"],
    ["pod", "namespace", "kubeconfig", "runtimeClassName", "serviceAccountName", "imagePullSecrets", "labels"],
    ["template", "sandboxId", "domain", "apiUrl", "sandboxUrl", "serial", "server", "hub", "deviceId", "owner"],
    ["inheritEnv", "acceptNewHostKey", "readOnlyRoot", "pullIdleTimeoutMs", "startTimeoutMs", "lifetimeMs"],
    ["sessionId", "rootSessionId", "sessionCwd", "parentCwd", "publicPorts"],
  ].flat(),
);

/** The variables that are set and that a configuration reads, by whether any of their uses may be a secret. */
export function variablesRead({ written, variables }: Config): { public: string[]; secret: string[] } {
  const values = Object.fromEntries(variables.used);
  const secretUses = new Variables(values);
  for (const key of written.at("lanes").fields().flatMap(keysOfLane)) {
    if (!PUBLIC_KEYS.has(key.name)) secretUses.expand(key);
  }
  const secret = new Map(secretUses.used);
  return { public: Object.keys(values).filter((name) => !secret.has(name)), secret: [...secret.keys()] };
}

function keysOfLane(lane: Entry): Entry[] {
  return lane.fields().flatMap((key) => (["options", "snapshots"].includes(key.name) ? key.fields() : [key]));
}
