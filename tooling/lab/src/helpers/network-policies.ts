// network-policies.js BOX_FOLDER DEBIAN_FOLDER LOG: stands in for a network plugin that enforces NetworkPolicies.
// It runs in the k8s box's network namespace, and keeps an nftables table there in step with the API server.
import { execFileSync } from "node:child_process";
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { API_PORT, NODE_IP } from "../containers/cluster-config.ts";
import { LOOPBACK } from "../network/loopback.ts";
import { LATE_MS } from "../network-policies/enforcement.ts";
import { Mirror } from "../network-policies/mirror.ts";
import type { KubernetesObject, Pod, Policy } from "../network-policies/objects.ts";
import { rulesetOf } from "../network-policies/ruleset.ts";

const BATCH_MS = 20;
const [boxFolder = "", debian = "", logFile = ""] = process.argv.slice(2);
const log = (error: unknown): void => appendFileSync(logFile, `${String(error)}\n`);
process.on("uncaughtExceptionMonitor", log);

if (!networkInterfaces().lo?.some(({ address }) => address === NODE_IP)) {
  throw new Error("This is not the k8s box's network, so its firewall is left alone.");
}

const [token] = readFileSync(join(boxFolder, "config/tokens.csv"), "utf8").split(",");
const server = `https://${LOOPBACK}:${API_PORT}`;
const options = {
  ca: readFileSync(join(boxFolder, "config/tls.crt")),
  headers: { Authorization: `Bearer ${token}` },
  agent: false,
};
const namespaces = new Mirror<KubernetesObject>(`${server}/api/v1/namespaces`, options);
const pods = new Mirror<Pod>(`${server}/api/v1/pods`, options);
const policies = new Mirror<Policy>(`${server}/apis/networking.k8s.io/v1/networkpolicies`, options);

const libraries = ["usr/lib", "lib"].flatMap((folder) =>
  readdirSync(join(debian, folder))
    .filter((name) => name.endsWith("-linux-gnu"))
    .map((name) => join(debian, folder, name)),
);
/** By pod uid: whether the pod has been running for `LATE_MS`, after which a `late` namespace restricts it. */
const isSettled = new Map<string, boolean>();
let applied = "";
let pending: NodeJS.Timeout | undefined;

function isNew({ metadata: { uid } }: Pod): boolean {
  if (!isSettled.has(uid)) {
    isSettled.set(uid, false);
    setTimeout(() => {
      isSettled.set(uid, true);
      scheduleUpdate();
    }, LATE_MS);
  }
  return !isSettled.get(uid);
}

function update(): void {
  pending = undefined;
  const ruleset = rulesetOf({ namespaces: namespaces.items, pods: pods.items, policies: policies.items, isNew });
  if (ruleset === applied) return;
  const file = join(boxFolder, "network-policies.nft");
  writeFileSync(file, ruleset);
  execFileSync(join(debian, "usr/sbin/nft"), ["--file", file], { env: { LD_LIBRARY_PATH: libraries.join(":") } });
  applied = ruleset;
}

function scheduleUpdate(): void {
  pending ??= setTimeout(update, BATCH_MS);
}

update();
for (const mirror of [namespaces, pods, policies]) void mirror.follow(scheduleUpdate, log);
process.send?.("ready");
