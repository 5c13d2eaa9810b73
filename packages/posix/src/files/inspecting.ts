import { decodeName, type FileBackend, fileErrorCode, type WalkLimits } from "@execenv/core/adapter";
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

type InspectCalls = Pick<FileBackend, "info" | "list" | "walk" | "readLink" | "canonicalPath" | "canonicalChain">;

/** The file operations that read metadata. */
export function createInspectCalls(context: FileContext): InspectCalls {
  const { connection, dialect, pathCall } = context;
  return {
    readLink: (path, abortSignal) => query(connection, pathCall("read_link", path), { abortSignal }).then(printedPath),
    canonicalPath: (path, abortSignal) =>
      query(connection, call("resolve_path", path), { abortSignal }).then(printedPath),

    async info(path, abortSignal) {
      const reply = await query(connection, pathCall("describe", path), { abortSignal });
      return parseSingleEntry(dialect.gnuFind, path, outputOf(reply));
    },

    async list(path, abortSignal) {
      const parser = new EntryParser(dialect.gnuFind, path);
      const code = pathCall("list_folder", path, "-maxdepth", 1);
      const reply = await query(connection, code, { abortSignal, onData: (bytes) => parser.push(bytes) });
      if (!isCompleteListing(reply)) throw failureOf(reply, "not_found");
      return parser.entries;
    },

    async walk(root, limits, abortSignal) {
      const parser = new EntryParser(dialect.gnuFind, root);
      const onData = (bytes: Buffer): void => {
        parser.push(bytes);
        if (parser.entries.length > limits.maxEntries) throw ENOUGH_ENTRIES;
      };
      try {
        const reply = await query(connection, walkRequest(context, root, limits), { abortSignal, onData });
        return { entries: parser.entries, complete: isCompleteListing(reply) };
      } catch (thrown) {
        if (thrown !== ENOUGH_ENTRIES) throw thrown;
        return { entries: parser.entries.slice(0, limits.maxEntries), complete: false };
      }
    },

    async canonicalChain(path, abortSignal) {
      const reply = await query(connection, call("follow_chain", path), { abortSignal }).catch((thrown: unknown) => {
        if (fileErrorCode(thrown) !== "name_too_long") throw thrown;
      });
      if (!reply) return { hops: [], end: "unreadable" };
      const fields = decodeName(reply.stdout).split("\0").slice(0, -1);
      if (reply.status === 0) return { hops: fields.slice(0, -1), end: fields.at(-1) ?? "unreadable" };
      const { code } = failureOf(reply);
      return { hops: fields, end: code === "not_found" || code === "not_directory" ? "complete" : "unreadable" };
    },
  };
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
