import type { K8sOptions } from "../options.ts";

/** A `kubectl` command for error messages. It has the flags that select the same cluster as the env. */
export function kubectlCommand(
  { kubeconfig, context }: Pick<K8sOptions, "kubeconfig" | "context">,
  words: readonly string[],
): string {
  const flags = Object.entries({ kubeconfig, context }).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));
  return ["kubectl", ...flags, ...words].map(shellWord).join(" ");
}

/** A leading `~/` stays outside the quotes, where it means the home. */
function shellWord(word: string): string {
  if (/^(~\/)?[\w@:,=./-]+$/.test(word)) return word;
  return word.replace(
    /^(~\/)?(.*)$/s,
    (_, home: string = "", rest: string) => `${home}'${rest.replaceAll("'", "'\\''")}'`,
  );
}
