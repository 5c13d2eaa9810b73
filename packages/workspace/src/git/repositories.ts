import { type ExecutionEnv, FileError, type FileInfo, type FileResult } from "@execenv/core";
import type { Budget } from "../budget.ts";
import { ifAnswered, leaveOut } from "../tree/failures.ts";
import { MAX_IGNORE_FILE_BYTES } from "../tree/ignore-files.ts";
import { pathRulesOf } from "./follow-path.ts";
import { IndexReader } from "./index-reader.ts";
import { readGitFile, readLine, readUpTo } from "./read-file.ts";
import { type Layout, type Settings, SettingsReader } from "./settings.ts";
import { TrackedPaths } from "./tracked-paths.ts";

/** What git knows of a work tree beside its `.gitignore` files. */
export interface Repository {
  /** The content of the global ignore file and of `info/exclude`, the weaker first. */
  ignoreFiles: Uint8Array[];
  ignoreCase: boolean;
  /** Reads the index, once. One that cannot be read is recorded in the budget, and tracks nothing. */
  tracked(): Promise<TrackedPaths>;
}

/** Opens the repositories that one job meets. It uses file calls and no git, which would obey a repository's settings. */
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

  /** `marker` is the `.git` of a work tree, and `shownAs` its path from the job's root. */
  async open(marker: FileInfo, shownAs: string, { prefetchIndex }: { prefetchIndex: boolean }): Promise<Repository> {
    const layout = await this.#findLayout(marker);
    const index = new IndexReader(this.#env, layout.gitDirectory, this.#budget);
    if (prefetchIndex) index.prefetch();
    const [settings, exclude] = await Promise.all([
      this.#settings.settingsOf(layout),
      this.#fetch(`${layout.commonDirectory}/info/exclude`),
      // Most often this is the one, which saves a round trip.
      this.#settings.userFiles().then(({ ignore }) => (ignore === undefined ? undefined : this.#fetch(ignore))),
    ]);
    if (!exclude.ok) this.#report(`${shownAs}/info/exclude`, exclude.error);

    let tracked: Promise<TrackedPaths> | undefined;
    return {
      ignoreFiles: [await this.#readGlobalIgnoreFile(settings), ifAnswered(exclude)].filter(
        (file) => file !== undefined,
      ),
      ignoreCase: settings.ignoreCase,
      tracked: () =>
        (tracked ??= index.read(settings).catch((thrown: unknown) => {
          if (!(thrown instanceof FileError)) throw thrown;
          this.#report(`${shownAs}/index`, thrown);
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

  /** Like git, it goes on without one that the user may not read. */
  async #readGlobalIgnoreFile({ globalIgnoreFile: path }: Settings): Promise<Buffer | undefined> {
    if (path === undefined) return undefined;
    const read = await this.#fetch(path);
    if (!read.ok && read.error.code === "too_large") this.#budget.skip(path, "too_large");
    return ifAnswered(read);
  }

  #fetch(path: string): FileResult<Buffer> {
    const read =
      this.#ignoreFiles.get(path) ??
      readUpTo(this.#env, path, { maxBytes: MAX_IGNORE_FILE_BYTES }, this.#budget.signal);
    this.#ignoreFiles.set(path, read);
    return read;
  }

  /** What a guard hides is not there. */
  #report(relativePath: string, error: FileError): void {
    if (error.code !== "policy_denied") leaveOut(this.#budget, relativePath, error);
  }
}
