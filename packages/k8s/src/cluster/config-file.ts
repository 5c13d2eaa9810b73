import { readFile } from "node:fs/promises";
import { errorCode, lasting, messageOf, show } from "@execenv/core/adapter";
import { loadYaml } from "@kubernetes/client-node/dist/yaml.js";

/** A line that is not blank, a comment or a directive. */
const CONTENT = /^[^\S\n]*[^\s#%]/m;
/** At the start of a line, these mean nothing else in YAML, not even in a quoted or block scalar. */
const DOCUMENT_MARKER = /\n(?:---|\.\.\.)(?!\S)/;

export interface ConfigFile {
  path: string;
  /** It has no keys if the file is empty. */
  content: Record<string, unknown>;
}

/** Nothing, if there is no such file. As with `kubectl`, only the first document counts, and a repeated key's last value. */
export async function readConfigFile(path: string): Promise<ConfigFile[]> {
  try {
    const text = firstDocument(await readFile(path, "utf8"));
    const isEmpty = !CONTENT.test(text.replace(/^\uFEFF?---/m, ""));
    return [{ path, content: isEmpty ? {} : loadYaml(text, { json: true }) }];
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(errorCode(error))) return [];
    // The parser's message quotes the lines around a fault, and those may hold a token.
    const line = (error as { mark?: { line: number } }).mark?.line;
    const why = errorCode(error)
      ? messageOf(error)
      : `it is not valid YAML${line === undefined ? "" : ` (line ${line + 1})`}`;
    throw lasting("kubeconfig", `Cannot read the kubeconfig ${show(path)}: ${why}.`);
  }
}

function firstDocument(text: string): string {
  const start = Math.max(text.search(CONTENT), 0);
  const length = text.slice(start).search(DOCUMENT_MARKER);
  return length < 0 ? text : text.slice(0, start + length + 1);
}
