import { quoteIfNeeded } from "@execenv/core/internal";
import type { K8sOptions } from "../options.ts";

/** A `kubectl` command for error messages. It has the flags that select the same cluster as the env. */
export function kubectlCommand(
  { kubeconfig, context }: Pick<K8sOptions, "kubeconfig" | "context">,
  words: readonly string[],
): string {
  const flags = Object.entries({ kubeconfig, context }).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));
  return ["kubectl", ...flags, ...words].map(quoteArgument).join(" ");
}

/** Keeps a leading `~/` outside the quotes, so that the shell expands it. */
function quoteArgument(word: string): string {
  return word.startsWith("~/") ? `~/${quoteIfNeeded(word.slice(2))}` : quoteIfNeeded(word);
}
