import { type ExecutionEnv, FileError, type FileInfo, type FileResult } from "@execenv/core";
import { pathRulesOf } from "@execenv/core/internal";
import type { Budget } from "../budget.ts";
import { MAX_IGNORE_FILE_BYTES } from "../tree/ignore-files.ts";
import { ignorePathError, recordUnreadable } from "../tree/path-errors.ts";
import { IndexReader } from "./index-reader.ts";
import { readGitFile, readLine, readUpTo } from "./read-file.ts";
import { type Layout, type Settings, SettingsReader } from "./settings.ts";
import { TrackedPaths } from "./tracked-paths.ts";

/** A repository's data that decides what git ignores, apart from the `.gitignore` files. */
export interface Repository {
  /** The contents of the global ignore file and of `info/exclude`, lowest precedence first. */
  ignoreFiles: Uint8Array[];
  ignoreCase: boolean;
  /** Reads the index on first use. An unreadable index is recorded in the budget, and treated as empty. */
  tracked(): Promise<TrackedPaths>;
}

/** Opens the repositories that one operation finds. It never runs git, which could run commands from their config. */
export class Repositories {
  readonly #env: ExecutionEnv;
  readonly #budget: Budget;
  readonly #settings: SettingsReader;
  readonly #ignoreFiles = new Map<string, FileResult<Buffer>>();

  constructor(env: ExecutionEnv, budget: Budget) {
    this.#env = env;
    this.#budget = budget;
    this.#settings = new SettingsReader(env, budget.signal);
  }

  /** `dotGit` is a work tree's `.git` entry, and `relativePath` is its path from the operation's root. */
  async open(
    dotGit: FileInfo,
    relativePath: string,
    { prefetchIndex }: { prefetchIndex: boolean },
  ): Promise<Repository> {
    const layout = await this.#findLayout(dotGit);
    const index = new IndexReader(this.#env, layout.gitDirectory, this.#budget);
    if (prefetchIndex) index.prefetch();
    const [settings, exclude] = await Promise.all([
      this.#settings.settingsOf(layout),
      this.#fetch(`${layout.commonDirectory}/info/exclude`),
      // Prefetch the default global ignore file. It is usually the right one, and this saves a round trip.
      this.#settings.userFiles().then(({ ignore }) => (ignore === undefined ? undefined : this.#fetch(ignore))),
    ]);
    if (!exclude.ok) this.#report(`${relativePath}/info/exclude`, exclude.error);

    let tracked: Promise<TrackedPaths> | undefined;
    return {
      ignoreFiles: [await this.#readGlobalIgnoreFile(settings), ignorePathError(exclude)].filter(
        (file) => file !== undefined,
      ),
      ignoreCase: settings.ignoreCase,
      tracked: () =>
        (tracked ??= index.read(settings).catch((thrown: unknown) => {
          if (!(thrown instanceof FileError)) throw thrown;
          this.#report(`${relativePath}/index`, thrown);
          return new TrackedPaths([], false);
        })),
    };
  }

  async #findLayout({ path, kind }: FileInfo): Promise<Layout> {
    const paths = pathRulesOf(this.#env);
    const { signal } = this.#budget;
    const workTree = paths.parent(path);
    if (kind === "directory") return { workTree, gitDirectory: path, commonDirectory: path };
    const named = await readGitFile(this.#env, path, signal);
    const gitDirectory = named === undefined ? path : paths.anchor(workTree, named);
    const common = await readLine(this.#env, `${gitDirectory}/commondir`, signal);
    return { workTree, gitDirectory, commonDirectory: common ? paths.anchor(gitDirectory, common) : gitDirectory };
  }

  /** As in git, a global ignore file that cannot be read is skipped without an error. */
  async #readGlobalIgnoreFile({ globalIgnoreFile: path }: Settings): Promise<Buffer | undefined> {
    if (path === undefined) return undefined;
    const read = await this.#fetch(path);
    if (!read.ok && read.error.code === "too_large") this.#budget.skipPath(path, "too_large");
    return ignorePathError(read);
  }

  #fetch(path: string): FileResult<Buffer> {
    const read =
      this.#ignoreFiles.get(path) ??
      readUpTo(this.#env, path, { maxBytes: MAX_IGNORE_FILE_BYTES }, this.#budget.signal);
    this.#ignoreFiles.set(path, read);
    return read;
  }

  /** Records an unreadable file. A file that a guard denies is treated as missing, and not recorded. */
  #report(relativePath: string, error: FileError): void {
    if (error.code !== "policy_denied") recordUnreadable(this.#budget, relativePath, error);
  }
}
