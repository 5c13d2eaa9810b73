import { randomBytes } from "node:crypto";
import { chmod, lstat, mkdir, writeFile } from "node:fs/promises";
import { fileErrorCode, fileFailure, show } from "@execenv/core/adapter";
import { native, paths } from "./native-path.ts";
import { removeOwnFolder } from "./remove.ts";
import { tolerating } from "./system-errors.ts";

/** An env's private folder. It is made when it is first needed, and again if a command has removed it. */
export class TempFolder {
  readonly #base: string;
  readonly #onCreated: (path: string) => void;
  #current: string | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(base: string, onCreated: (path: string) => void) {
    this.#base = base;
    this.#onCreated = onCreated;
  }

  path(): Promise<string> {
    const path = this.#turn.then(async () => (await this.#intactPath()) ?? this.#create());
    this.#turn = path.catch(() => undefined);
    return path;
  }

  async createEntry(name: string, kind: "file" | "directory"): Promise<string> {
    const path = paths.anchor(await this.path(), name);
    const mode = kind === "file" ? 0o600 : 0o700;
    await (kind === "file" ? writeFile(native(path), "", { flag: "wx", mode }) : mkdir(native(path), mode));
    // The umask may have taken bits away.
    await chmod(native(path), mode);
    return path;
  }

  async remove(): Promise<void> {
    await this.#turn;
    const path = await this.#intactPath();
    if (path !== undefined) await removeOwnFolder(path);
  }

  /** Once the folder has been removed, anyone may have put something under its name. */
  async #intactPath(): Promise<string | undefined> {
    if (this.#current === undefined) return undefined;
    const found = await tolerating(lstat(native(this.#current)), "ENOENT", "ENOTDIR");
    if (!found?.isDirectory() || found.uid !== process.geteuid?.()) return undefined;
    if ((found.mode & 0o777) !== 0o700) await chmod(native(this.#current), 0o700);
    return this.#current;
  }

  async #create(): Promise<string> {
    const path = paths.anchor(this.#base, `execenv-tmp-${randomBytes(8).toString("hex")}`);
    try {
      await mkdir(native(path), 0o700);
    } catch (thrown) {
      const code = fileErrorCode(thrown);
      const problem = `there is no room for temporary files in ${show(this.#base)} (${fileFailure(code).message})`;
      throw fileFailure(code, `${problem}; set TMPDIR to a writable folder`);
    }
    this.#current = path;
    this.#onCreated(path);
    return path;
  }
}
