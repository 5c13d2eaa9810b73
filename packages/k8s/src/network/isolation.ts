import { EnvError, type Logger } from "@execenv/core";
import { messageOf } from "@execenv/core/adapter";
import type { Api } from "../cluster/api.ts";
import { statusCodeOf } from "../cluster/error-response.ts";
import { describePod } from "../pod/address.ts";
import type { Sandbox } from "../pod/manifest.ts";
import type { PendingPod } from "../pod/readiness.ts";
import { mayHavePluginPolicies, otherPoliciesOf } from "./other-policies.ts";
import { isolationPolicy, policyResource } from "./policies.ts";

/**
 * Makes a new pod refuse connections from other sandboxes, if the account may create policies. A NetworkPolicy can only
 * allow traffic, so the rule "allow all but sandboxes" would override the cluster's default-deny. That rule is
 * therefore added only if the cluster is known to have no default-deny.
 */
export async function isolateFromSandboxes(
  api: Api,
  pending: PendingPod,
  sandbox: Sandbox,
  { abortSignal, logger }: { abortSignal: AbortSignal; logger: Required<Logger> },
): Promise<void> {
  const [others, hasHiddenPolicies] = await Promise.all([
    otherPoliciesOf(api, pending.namespace, pending.pod, abortSignal),
    mayHavePluginPolicies(api, abortSignal),
  ]);
  const isOpenToAll = !hasHiddenPolicies && others?.every(({ spec }) => !spec?.policyTypes?.includes("Ingress"));
  const policy = isolationPolicy(sandbox, pending.pod, isOpenToAll === true);
  try {
    await policyResource(api, pending).create(policy, abortSignal);
  } catch (error) {
    if (!forbidsPolicies(error)) throw error;
    logger.warn(`Other sandboxes may be able to reach the ${describePod(pending)}. ${error.message}`);
  }
}

/** Whether RBAC, an admission rule or a quota of zero forbids creating policies. A used-up quota does not count. */
function forbidsPolicies(error: unknown): error is EnvError {
  if (!(error instanceof EnvError) || ![400, 403, 404, 422].includes(statusCodeOf(error) ?? 0)) return false;
  return error.reason !== "quota" || /limited: \S+=0\b/.test(messageOf(error.cause));
}
