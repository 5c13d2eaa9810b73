import { adb } from "./adb.ts";
import type { Adapter } from "./define.ts";
import { device } from "./device.ts";
import { docker } from "./docker.ts";
import { e2b } from "./e2b.ts";
import { k8s } from "./k8s.ts";
import { isNotInstalled, type LaneType, type OptionSchema } from "./lane-type.ts";

// These tables let a file be checked without loading an adapter. A test holds them equal to the adapters' own rules.

const host: OptionSchema = {
  options: { workspaceBase: "localPath", inheritEnv: ["boolean", "strings"] },
  // With a workspace, a relative cwd is inside it.
  refine: (given) => ({ cwd: given.includes("workspaceBase") ? "string" : "localPath" }),
};

const ssh: OptionSchema = {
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
};

const command: OptionSchema = { options: { argv: "argv" }, required: ["argv"] };

/** The types that need no entry in `adapters`. */
export const builtInTypes: Readonly<Record<string, LaneType>> = {
  host: builtIn("@execenv/host", host, async () => (await import("@execenv/host")).createHostEnv),
  ssh: builtIn("@execenv/ssh", ssh, async () => (await import("@execenv/ssh")).createSshEnv),
  docker: builtIn("@execenv/docker", docker, async () => (await import("@execenv/docker")).createDockerEnv),
  k8s: builtIn("@execenv/k8s", k8s, async () => (await import("@execenv/k8s")).createK8sEnv),
  e2b: builtIn("@execenv/e2b", e2b, async () => (await import("@execenv/e2b")).createE2bEnv),
  adb: builtIn("@execenv/adb", adb, async () => (await import("@execenv/adb")).createAdbEnv),
  device: builtIn("@execenv/device", device, async () => (await import("@execenv/device")).createDeviceEnv),
  command: builtIn("@execenv/posix", command, async () => (await import("@execenv/posix")).createCommandEnv),
};

function builtIn(
  packageName: string,
  schema: OptionSchema,
  importFactory: () => Promise<Adapter<never>["create"]>,
): LaneType {
  return {
    schema,
    async load() {
      try {
        return { ...schema, create: await importFactory() };
      } catch (thrown) {
        if (!isNotInstalled(thrown, packageName)) throw thrown;
        throw new Error(`${packageName} is not installed. Run: npm install ${packageName}`, { cause: thrown });
      }
    },
  };
}
