import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { labAdb, labCluster, labDocker, labE2b, labHub, labS3, startSshd } from "@execenv/lab";
import { AwsClient } from "aws4fetch";
import Docker from "dockerode";
import type { Example } from "./pages.ts";

/** Something that an example assumes the reader has, such as a server. */
export interface Need {
  /** An example has this need if its code or its `execenv.yaml` matches. */
  mention: RegExp;
  /** The need to declare to the lab. */
  lab: string;
  /** Called once, for the first example that has this need. */
  provide(folders: Folders): Promise<Provided>;
}

/** `home` is the examples' HOME, and `bin` is first on their PATH. */
interface Folders {
  home: string;
  bin: string;
}

export interface Provided {
  variables: Record<string, string>;
  stop?(): Promise<void>;
}

/** Lets no example reach an SSH host but `build-1`, by the library or by the program. */
export function confineSsh({ home, bin }: Folders) {
  mkdirSync(join(home, ".ssh"));
  writeFileSync(join(home, ".ssh/config"), "Host * !build-1\n  ProxyCommand false\n");
  // OpenSSH takes the home from the user database, and would read the real configuration.
  const wrapper = '#!/bin/sh\nPATH=${PATH#*:}\nexec ssh -F "$HOME/.ssh/config" "$@"\n';
  writeFileSync(join(bin, "ssh"), wrapper, { mode: 0o755 });
}

const sshServer: Need = {
  mention: /build-1|BUILD_HOST/,
  lab: "sshd",
  async provide({ home }) {
    const sshd = await startSshd();
    appendFileSync(
      join(home, ".ssh/config"),
      readFileSync(sshd.configFile, "utf8").replace("Host lab", "Host build-1"),
    );
    return { variables: { BUILD_HOST: "build-1" }, stop: () => sshd.stop() };
  },
};

const cluster: Need = {
  mention: /createK8sEnv|type: k8s/,
  lab: "k8s",
  provide: async () => ({ variables: { KUBECONFIG: labCluster().kubeconfig } }),
};

const daemon: Need = {
  mention: /createDockerEnv|type: docker/,
  lab: "own-docker",
  async provide() {
    const { dockerHost, images } = labDocker();
    const image = new Docker({ socketPath: dockerHost.slice("unix://".length), host: undefined }).getImage(images.gnu);
    await Promise.all([image.tag({ repo: "debian", tag: "12" }), image.tag({ repo: "node", tag: "22" })]);
    return { variables: { DOCKER_HOST: dockerHost } };
  },
};

const cloud: Need = {
  mention: /createE2bEnv|type: e2b/,
  lab: "e2b",
  async provide() {
    const { apiKey, apiUrl, sandboxUrl } = labE2b();
    return { variables: { E2B_API_KEY: apiKey, E2B_API_URL: apiUrl, E2B_SANDBOX_URL: sandboxUrl } };
  },
};

const phone: Need = {
  mention: /createAdbEnv|type: adb/,
  lab: "adb",
  provide: async () => ({ variables: { ADB_SERVER_SOCKET: labAdb().server, ANDROID_SERIAL: labAdb().serial } }),
};

const hub: Need = {
  mention: /EXECENV_HUB_URL|execenv device/,
  lab: "device",
  async provide() {
    const { url, token, deviceId } = labHub();
    return { variables: { EXECENV_HUB_URL: url, EXECENV_HUB_TOKEN: token, DEVICE_ID: deviceId } };
  },
};

const bucket: Need = {
  mention: /s3:\/\/agents/,
  lab: "s3",
  async provide() {
    const { endpoint, accessKeyId, secretAccessKey } = labS3();
    await new AwsClient({ accessKeyId, secretAccessKey, service: "s3" }).fetch(`${endpoint}/agents`, { method: "PUT" });
    return {
      variables: { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey },
    };
  },
};

const NEEDS = [bucket, daemon, cluster, cloud, phone, hub, sshServer];

export function needsOf({ code, config = "" }: Example) {
  return NEEDS.filter(({ mention }) => mention.test(code + config));
}
