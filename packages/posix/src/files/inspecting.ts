import type { FileInfo, SymlinkChain, WalkResult } from "@execenv/core";
import { decodeName, fileErrorCode, type WalkLimits } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import type { Link } from "../link.ts";
import { call } from "../protocol/quote.ts";
import type { Reply, ReplyOptions } from "../protocol/request.ts";
import { EntryParser, parseDescription } from "./entries.ts";
import { failureOf, onlyVanished, outputOf } from "./failures.ts";
import { query, withShell } from "./file-requests.ts";
import type { Reach } from "./reach.ts";

/** The status of `list_folder` when it has listed only a part. */
const PARTLY_LISTED = 3;
/** Some tools and shells count in 32 bits. */
const MAX_DEPTH = 2 ** 31 - 1;
const ENOUGH = Symbol("enough entries");

type Signal = AbortSignal | undefined;

/** The file calls that look at paths. */
export class Inspector {
  readonly #link: Link;
  readonly #gnuFind: boolean;
  readonly #reach: Reach;

  constructor(link: Link, dialect: Dialect, reach: Reach) {
    this.#reach = reach;
    this.#link = link;
    this.#gnuFind = dialect.gnuFind;
  }

  async info(path: string, abortSignal: Signal): Promise<FileInfo> {
    return parseDescription(
      this.#gnuFind,
      path,
      outputOf(await this.#ask(this.#reach.call("describe", path), abortSignal)),
    );
  }

  async list(path: string, abortSignal: Signal): Promise<FileInfo[]> {
    const parser = new EntryParser(this.#gnuFind, path);
    const reply = await this.#ask(this.#reach.call("list_folder", path, "-maxdepth", 1), abortSignal, (bytes) =>
      parser.push(bytes),
    );
    if (!listedAll(reply)) throw failureOf(reply, "not_found");
    return parser.entries;
  }

  async walk(root: string, limits: WalkLimits, abortSignal: Signal): Promise<WalkResult> {
    const { maxEntries } = limits;
    const parser = new EntryParser(this.#gnuFind, root);
    try {
      const reply = await this.#ask(this.#walkRequest(root, limits), abortSignal, (bytes) => {
        parser.push(bytes);
        if (parser.entries.length > maxEntries) throw ENOUGH;
      });
      return { entries: parser.entries, complete: listedAll(reply) };
    } catch (thrown) {
      if (thrown !== ENOUGH) throw thrown;
      return { entries: parser.entries.slice(0, maxEntries), complete: false };
    }
  }

  readLink(path: string, abortSignal: Signal): Promise<string> {
    return this.#askLine(this.#reach.call("read_link", path), abortSignal);
  }

  canonicalPath(path: string, abortSignal: Signal): Promise<string> {
    return this.#askLine(call("resolve_path", path), abortSignal);
  }

  async canonicalChain(path: string, abortSignal: Signal): Promise<SymlinkChain> {
    const reply = await this.#ask(call("follow_chain", path), abortSignal).catch((thrown: unknown) => {
      if (fileErrorCode(thrown) !== "name_too_long") throw thrown;
    });
    if (!reply) return { hops: [], end: "unreadable" };
    const fields = decodeName(reply.stdout).split("\0").slice(0, -1);
    if (reply.status === 0) return { hops: fields.slice(0, -1), end: fields.at(-1) ?? "unreadable" };
    const { code } = failureOf(reply);
    return { hops: fields, end: code === "not_found" || code === "not_directory" ? "complete" : "unreadable" };
  }

  #walkRequest(root: string, { maxDepth, skipDirs }: WalkLimits): string {
    if (this.#reach.isPinned && !this.#gnuFind)
      return call("walk_by_folder", root, Math.min(maxDepth, MAX_DEPTH), `/${skipDirs.join("/")}/`);
    const depth = maxDepth <= MAX_DEPTH ? ["-maxdepth", maxDepth] : [];
    return this.#reach.call("walk_folder", root, ...depth, ...pruning(skipDirs));
  }

  async #askLine(code: string, abortSignal: Signal): Promise<string> {
    return decodeName(outputOf(await this.#ask(code, abortSignal)).subarray(0, -1));
  }

  #ask(code: string, abortSignal: Signal, onData?: ReplyOptions["onData"]): Promise<Reply> {
    return withShell(this.#link, "queued", abortSignal, (shell) =>
      query(this.#link, shell, code, { abortSignal, onData }),
    );
  }
}

/** Throws if the folder itself could not be listed. */
function listedAll(reply: Reply): boolean {
  if (reply.status !== 0 && reply.status !== PARTLY_LISTED) throw failureOf(reply);
  return reply.status === 0 || onlyVanished(reply);
}

/** A test for `find` that is always true, and keeps it out of folders with these exact names. */
function pruning(names: readonly string[]): string[] {
  if (names.length === 0) return [];
  const matches = names.flatMap((name) => ["-o", "-name", name.replace(/[\\*?[]/g, "\\$&")]).slice(1);
  return ["(", "!", "-type", "d", "-o", "!", "(", ...matches, ")", "-o", "-prune", ")"];
}
