import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { errorCode, messageOf, show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import { loadYaml } from "@kubernetes/client-node/dist/yaml.js";

/** A line that is not blank, a comment or a directive. */
const CONTENT = /^[^\S\n]*[^\s#%]/m;
/** A YAML document marker. At the start of a line it is always a marker, even inside a quoted or block scalar. */
const DOCUMENT_MARKER = /\n(?:---|\.\.\.)(?!\S)/;

const MAX_MIB = 64;
/** The YAML parser has the same limit, but does not count nesting through aliases. */
const MAX_DEPTH = 100;
const MAX_VALUES = 1_000_000;
const TOO_DEEP = `it nests more than ${MAX_DEPTH} deep`;

export interface ConfigFile {
  path: string;
  /** The parsed YAML. An empty file gives an empty object. */
  content: Record<string, unknown>;
}

/**
 * Reads a kubeconfig file, and returns an empty list if it does not exist. As in `kubectl`, only the first YAML
 * document is read, and a repeated key has its last value.
 */
export async function readConfigFile(path: string): Promise<ConfigFile[]> {
  const unreadable = (why: string): Error =>
    permanentFailure("kubeconfig", `Cannot read the kubeconfig ${show(path)}: ${why}.`);
  const maxBytes = MAX_MIB * 1024 * 1024;
  const bytes = await buffer(createReadStream(path, { end: maxBytes })).catch((error: unknown) => {
    if (!["ENOENT", "ENOTDIR"].includes(errorCode(error))) throw unreadable(messageOf(error));
  });
  if (!bytes) return [];
  if (bytes.length > maxBytes) throw unreadable(`it is larger than ${MAX_MIB} MiB`);

  const text = firstDocument(bytes.toString());
  if (!CONTENT.test(text.replace(/^\uFEFF?---/m, ""))) return [{ path, content: {} }];
  let content: ConfigFile["content"];
  try {
    content = loadYaml(text, { json: true });
  } catch (error) {
    throw unreadable(describeParserError(error as ParserError));
  }
  const problem = checkExpandedSize(content);
  if (problem) throw unreadable(problem);
  return [{ path, content }];
}

interface ParserError {
  reason?: string;
  mark?: { line: number };
}

/** Avoids the parser's own message, which quotes the lines around the error. Those lines may hold a token. */
function describeParserError({ reason = "", mark }: ParserError): string {
  const line = mark ? ` (line ${mark.line + 1})` : "";
  if (reason.startsWith("nesting exceeded")) return TOO_DEEP + line;
  if (reason.startsWith("merge keys exceeded")) return `its << merges copy too many keys${line}`;
  return `it is not valid YAML${line}`;
}

/** Returns a problem if the content is too large or deep once aliases are expanded, as in a "billion laughs" file. */
function checkExpandedSize(content: unknown): string | undefined {
  let level = [content];
  for (let depth = 0, count = 0; level.length > 0; depth++) {
    const next: unknown[] = [];
    for (const value of level) {
      if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) continue;
      if (depth === MAX_DEPTH) return TOO_DEEP;
      for (const child of Object.values(value)) next.push(child);
      if (count + next.length > MAX_VALUES) return `with its aliases written out, it has over ${MAX_VALUES} values`;
    }
    count += next.length;
    level = next;
  }
  return undefined;
}

function firstDocument(text: string): string {
  const start = Math.max(text.search(CONTENT), 0);
  const length = text.slice(start).search(DOCUMENT_MARKER);
  return length < 0 ? text : text.slice(0, start + length + 1);
}
