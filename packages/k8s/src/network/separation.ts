import { EnvError, type Logger } from "@execenv/core";
import type { Api } from "../cluster/api.ts";
import { statusCodeOf } from "../cluster/refusal.ts";
import { describePod } from "../pod/address.ts";
import type { Sandbox } from "../pod/manifest.ts";
import type { Candidate } from "../pod/readiness.ts";
import { mayHavePluginPolicies, otherPoliciesOf } from "./other-policies.ts";
import { policyCreation, separationPolicy } from "./policies.ts";

/**
 * Makes a new pod refuse connections from other sandboxes, if the account may create policies. A policy can only allow
 * traffic, so "all but sandboxes" would override a default-deny. That rule is therefore written only where there is none.
 */
export async function separateFromSandboxes(
  api: Api,
  candidate: Candidate,
  sandbox: Sandbox,
  { abortSignal, logger }: { abortSignal: AbortSignal; logger: Required<Logger> },
): Promise<void> {
  const [others, hasHiddenPolicies] = await Promise.all([
    otherPoliciesOf(api, candidate.namespace, candidate.pod, abortSignal),
    mayHavePluginPolicies(api, abortSignal),
  ]);
  const isOpenToAll = !hasHiddenPolicies && others?.every(({ spec }) => !spec?.policyTypes?.includes("Ingress"));
  const policy = separationPolicy(sandbox, candidate.pod, isOpenToAll === true);
  try {
    await policyCreation(api, candidate).create(policy, abortSignal);
  } catch (error) {
    if (!forbidsPolicies(error)) throw error;
    logger.warn(`Other sandboxes may be able to reach the ${describePod(candidate)}. ${error.message}`);
  }
}

/** By RBAC, an admission rule or a quota of zero. A quota that is merely used up is no such answer. */
function forbidsPolicies(error: unknown): error is EnvError {
  if (!(error instanceof EnvError) || ![400, 403, 404, 422].includes(statusCodeOf(error) ?? 0)) return false;
  return error.reason !== "quota" || /limited: \S+=0\b/.test(error.message);
}
