import type { FileInfo, SymlinkChain, WalkResult } from "@execenv/core";
import { decodeName, fileErrorCode, type WalkLimits } from "@execenv/core/adapter";
import type { Reply } from "../protocol/request.ts";
import { call } from "../protocol/shell-call.ts";
import { EntryParser, parseSingleEntry } from "./entries.ts";
import { allErrorsAreNotFound, failureOf, outputOf } from "./failures.ts";
import { type FileContext, query } from "./file-requests.ts";

/** The exit status of `list_folder` when some entries could not be read. */
const PARTLY_LISTED = 3;
/** Some tools and shells parse numbers into 32 bits. */
const MAX_DEPTH = 2 ** 31 - 1;
const ENOUGH_ENTRIES = Symbol("enough entries");

type Signal = AbortSignal | undefined;

export async function fileInfo(context: FileContext, path: string, abortSignal: Signal): Promise<FileInfo> {
  const reply = await query(context.connection, context.pathCall("describe", path), { abortSignal });
  return parseSingleEntry(context.dialect.gnuFind, path, outputOf(reply));
}

export async function listFolder(context: FileContext, path: string, abortSignal: Signal): Promise<FileInfo[]> {
  const parser = new EntryParser(context.dialect.gnuFind, path);
  const code = context.pathCall("list_folder", path, "-maxdepth", 1);
  const reply = await query(context.connection, code, { abortSignal, onData: (bytes) => parser.push(bytes) });
  if (!isCompleteListing(reply)) throw failureOf(reply, "not_found");
  return parser.entries;
}

export async function walkFolder(
  context: FileContext,
  root: string,
  limits: WalkLimits,
  abortSignal: Signal,
): Promise<WalkResult> {
  const parser = new EntryParser(context.dialect.gnuFind, root);
  const onData = (bytes: Buffer): void => {
    parser.push(bytes);
    if (parser.entries.length > limits.maxEntries) throw ENOUGH_ENTRIES;
  };
  try {
    const reply = await query(context.connection, walkRequest(context, root, limits), { abortSignal, onData });
    return { entries: parser.entries, complete: isCompleteListing(reply) };
  } catch (thrown) {
    if (thrown !== ENOUGH_ENTRIES) throw thrown;
    return { entries: parser.entries.slice(0, limits.maxEntries), complete: false };
  }
}

export function readLink({ connection, pathCall }: FileContext, path: string, abortSignal: Signal): Promise<string> {
  return query(connection, pathCall("read_link", path), { abortSignal }).then(printedPath);
}

export function canonicalPath({ connection }: FileContext, path: string, abortSignal: Signal): Promise<string> {
  return query(connection, call("resolve_path", path), { abortSignal }).then(printedPath);
}

export async function canonicalChain(context: FileContext, path: string, abortSignal: Signal): Promise<SymlinkChain> {
  const querying = query(context.connection, call("follow_chain", path), { abortSignal });
  const reply = await querying.catch((thrown: unknown) => {
    if (fileErrorCode(thrown) !== "name_too_long") throw thrown;
  });
  if (!reply) return { hops: [], end: "unreadable" };
  const fields = decodeName(reply.stdout).split("\0").slice(0, -1);
  if (reply.status === 0) return { hops: fields.slice(0, -1), end: fields.at(-1) ?? "unreadable" };
  const { code } = failureOf(reply);
  return { hops: fields, end: code === "not_found" || code === "not_directory" ? "complete" : "unreadable" };
}

function walkRequest(context: FileContext, root: string, { maxDepth, skipDirs }: WalkLimits): string {
  if (context.nofollow && !context.dialect.gnuFind)
    return call("walk_by_folder", root, Math.min(maxDepth, MAX_DEPTH), `/${skipDirs.join("/")}/`);
  const depth = maxDepth <= MAX_DEPTH ? ["-maxdepth", maxDepth] : [];
  return context.pathCall("walk_folder", root, ...depth, ...pruneExpression(skipDirs));
}

/** The reply's output without its final newline. */
function printedPath(reply: Reply): string {
  return decodeName(outputOf(reply).subarray(0, -1));
}

/** Entries that were deleted during the listing do not make it incomplete. Throws if the folder itself was unreadable. */
function isCompleteListing(reply: Reply): boolean {
  if (reply.status !== 0 && reply.status !== PARTLY_LISTED) throw failureOf(reply);
  return reply.status === 0 || allErrorsAreNotFound(reply);
}

/** A `find` expression that matches every entry, but does not descend into folders with these exact names. */
function pruneExpression(names: readonly string[]): string[] {
  if (names.length === 0) return [];
  const matches = names.flatMap((name) => ["-o", "-name", name.replace(/[\\*?[]/g, "\\$&")]).slice(1);
  return ["(", "!", "-type", "d", "-o", "!", "(", ...matches, ")", "-o", "-prune", ")"];
}
