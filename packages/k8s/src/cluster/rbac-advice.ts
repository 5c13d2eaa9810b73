import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** How to come by a right that the cluster has refused. */
export function rbacAdvice(verb: string, resource: string): string {
  if (verb === "impersonate") {
    return `Take "as" and "as-groups" out of the kubeconfig's user, or grant that user the verb "${verb}" on "${resource}".`;
  }
  const verbs = resource === "pods/exec" ? 'verbs "get" and "create"' : `verb "${verb}"`;
  const grant = `Check that the namespace exists, and grant the ${verbs} on "${resource}" in it.`;
  return `${grant} A role with all that is needed, for the namespace "sandboxes", is in ${manifestPath()}.`;
}

/** The place depends on how this package was installed, and a bundle has none. */
function manifestPath(): string {
  const url = URL.parse("../../rbac.yaml", import.meta.url);
  return url && existsSync(url) ? fileURLToPath(url) : "rbac.yaml of @execenv/k8s";
}
