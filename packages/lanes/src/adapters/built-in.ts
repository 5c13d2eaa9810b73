import { adb } from "./adb.ts";
import type { Adapter } from "./define.ts";
import { device } from "./device.ts";
import { docker } from "./docker.ts";
import { e2b } from "./e2b.ts";
import { k8s } from "./k8s.ts";
import { isNotInstalled, type LaneType, type Traits } from "./lane-type.ts";

// These tables let a file be checked without loading an adapter. A test holds them equal to the adapters' own rules.

const host: Traits = {
  options: { workspaceBase: "localPath", inheritEnv: ["boolean", "strings"] },
  // With a workspace, a relative cwd is inside it.
  refine: (given) => ({ cwd: given.includes("workspaceBase") ? "string" : "localPath" }),
  inheritsVariables: true,
  isThisMachine: true,
  ownsWorkspace: ({ workspaceBase, cwd = "." }) =>
    workspaceBase !== undefined && !/^[/~]|(^|\/)\.\.(\/|$)/.test(String(cwd)),
};

const ssh: Traits = {
  options: {
    host: "string",
    port: "number",
    username: "string",
    privateKey: ["string", "object"],
    identityFile: ["localPath", "localPaths"],
    passphrase: "string",
    password: "string",
    agent: ["boolean", "localPath"],
    configFile: ["boolean", "localPath"],
    knownHostsFile: "localPath",
    hostKeyFingerprint: ["string", "strings"],
    acceptNewHostKey: "boolean",
    keepAliveMs: "number",
  },
  required: ["host"],
  scratchpad: "tmp",
};

const command: Traits = { options: { argv: "argv" }, required: ["argv"], inheritsVariables: true };

/** The types that need no entry in `adapters`. */
export const builtInTypes: Readonly<Record<string, LaneType>> = {
  host: builtIn("@execenv/host", host, async () => (await import("@execenv/host")).createHostEnv),
  ssh: builtIn("@execenv/ssh", ssh, async () => (await import("@execenv/ssh")).createSshEnv),
  docker: builtIn(
    "@execenv/docker",
    docker,
    async () => (await import("@execenv/docker")).createDockerEnv,
    () => import("@execenv/docker/fleet"),
  ),
  k8s: builtIn(
    "@execenv/k8s",
    k8s,
    async () => (await import("@execenv/k8s")).createK8sEnv,
    () => import("@execenv/k8s/fleet"),
  ),
  e2b: builtIn(
    "@execenv/e2b",
    e2b,
    async () => (await import("@execenv/e2b")).createE2bEnv,
    () => import("@execenv/e2b/fleet"),
  ),
  adb: builtIn("@execenv/adb", adb, async () => (await import("@execenv/adb")).createAdbEnv),
  device: builtIn("@execenv/device", device, async () => (await import("@execenv/device")).createDeviceEnv),
  command: builtIn("@execenv/posix", command, async () => (await import("@execenv/posix")).createCommandEnv),
};

function builtIn(
  packageName: string,
  schema: Traits,
  importFactory: () => Promise<Adapter<never>["create"]>,
  importFleet?: () => Promise<{ openFleet: NonNullable<Adapter<never>["openFleet"]> }>,
): LaneType {
  const openFleet: Adapter<never>["openFleet"] =
    importFleet && (async (...given) => (await importFleet()).openFleet(...given));
  return {
    schema,
    hasFleet: openFleet !== undefined,
    async load() {
      try {
        return { ...schema, openFleet, create: await importFactory() };
      } catch (thrown) {
        if (!isNotInstalled(thrown, packageName)) throw thrown;
        throw new Error(`${packageName} is not installed. Run: npm install ${packageName}`, { cause: thrown });
      }
    },
  };
}
