import { readFileSync } from "node:fs";

const loaded = new Map<string, string>();

/** One of the package's shell files, without the comments, which a shell would read anew for every command. */
export function script(name: "close-descriptors" | "keeper" | "launcher" | "long-text"): string {
  const text =
    loaded.get(name) ??
    readFileSync(new URL(`../../shell/${name}.sh`, import.meta.url), "utf8").replace(/^ *(#.*\n)?/gm, "");
  loaded.set(name, text);
  return text;
}
