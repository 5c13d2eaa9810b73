import type { K8sOptions } from "../options.ts";

/** A command for the user to paste, which reaches the cluster that the env uses. */
export function kubectlLine(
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
