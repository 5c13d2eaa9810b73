import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** The root of this repository. */
export const checkout = resolve(fileURLToPath(new URL("../../..", import.meta.url)));

/** Where the lab keeps everything: `.lab` in the checkout, or `EXECENV_LAB_DIR`. */
export function labFolder(...parts: string[]): string {
  return join(resolve(checkout, process.env.EXECENV_LAB_DIR || ".lab"), ...parts);
}

/** A compiled program of `src/helpers`, which runs as a process of its own. */
export function helperScript(name: string): string {
  return fileURLToPath(new URL(`../dist/helpers/${name}.js`, import.meta.url));
}

export function shellScript(name: string): string {
  return fileURLToPath(new URL(`../shell/${name}.sh`, import.meta.url));
}
