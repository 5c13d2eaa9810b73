import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** Advice for an RBAC error: how to get the permission that is missing. */
export function rbacAdvice(verb: string, resource: string): string {
  if (verb === "impersonate") {
    return `Take "as" and "as-groups" out of the kubeconfig's user, or grant that user the verb "${verb}" on "${resource}".`;
  }
  const verbs = resource === "pods/exec" ? 'verbs "get" and "create"' : `verb "${verb}"`;
  const grant = `Check that the namespace exists, and grant the ${verbs} on "${resource}" in it.`;
  return `${grant} A role with all that is needed, for the namespace "sandboxes", is in ${manifestPath()}.`;
}

/** The path of rbac.yaml. It depends on how this package was installed, and a bundled program has no such file. */
function manifestPath(): string {
  const url = URL.parse("../../rbac.yaml", import.meta.url);
  return url && existsSync(url) ? fileURLToPath(url) : "rbac.yaml of @execenv/k8s";
}
