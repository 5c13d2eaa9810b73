import { once } from "node:events";
import { type Box, spawnNodeIn } from "../boxes/box.ts";
import { installRuntime } from "../containers/runtime-box.ts";
import { helperScript, labFolder } from "../folders.ts";

/** Starts the stand-in that enforces NetworkPolicies in the k8s box. It lives as long as the box. */
export async function startPolicyEnforcer(box: Box): Promise<void> {
  const log = labFolder("logs", "k8s", "network-policies.log");
  const args = [helperScript("network-policies"), box.id.folder, await installRuntime(), log];
  const helper = spawnNodeIn(box, args, { network: true });
  const ready = await Promise.race([once(helper, "message").then(() => true), once(helper, "exit").then(() => false)]);
  if (!ready) throw new Error(`The lab's stand-in for network policies did not start. See ${log}`);
  helper.disconnect();
  helper.unref();
}
