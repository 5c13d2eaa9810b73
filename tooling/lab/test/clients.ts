import { join } from "node:path";
import { labCluster } from "@execenv/lab";
import { installRuntime } from "../src/containers/runtime-box.ts";
import { labFolder } from "../src/folders.ts";
import { run } from "./processes.ts";

// Neither client may read or write this user's own settings.
const env = { HOME: labFolder("logs") };

export async function docker(dockerHost, ...args) {
  return run([join(await installRuntime(), "usr/bin/docker"), "--host", dockerHost, ...args], { env });
}

export function kubectl(kubeconfig, args, input = "") {
  return run([labCluster().kubectl, "--kubeconfig", kubeconfig, ...args], { env, input });
}
