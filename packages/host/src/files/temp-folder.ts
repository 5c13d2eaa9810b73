import { randomBytes } from "node:crypto";
import { chmod, lstat, mkdir, writeFile } from "node:fs/promises";
import { fileErrorCode, fileFailure, Slots, show } from "@execenv/core/adapter";
import { fsPath, paths } from "./fs-path.ts";
import { removeOwnFolder } from "./remove.ts";
import { ignoreErrors } from "./system-errors.ts";

/** An env's private temporary folder. It is created on first use, and again if a command has removed it. */
export class TempFolder {
  readonly #base: string;
  readonly #onCreated: (path: string) => void;
  #current: string | undefined;
  readonly #lock: Slots = new Slots(1);

  constructor(base: string, onCreated: (path: string) => void) {
    this.#base = base;
    this.#onCreated = onCreated;
  }

  path(): Promise<string> {
    return this.#lock.run(async () => (await this.#intactPath()) ?? this.#create());
  }

  async createEntry(name: string, kind: "file" | "directory"): Promise<string> {
    const path = paths.anchor(await this.path(), name);
    const mode = kind === "file" ? 0o600 : 0o700;
    await (kind === "file" ? writeFile(fsPath(path), "", { flag: "wx", mode }) : mkdir(fsPath(path), mode));
    // The umask may have cleared some of the mode's bits.
    await chmod(fsPath(path), mode);
    return path;
  }

  async remove(): Promise<void> {
    const path = await this.#lock.run(() => this.#intactPath());
    if (path !== undefined) await removeOwnFolder(path);
  }

  /** Returns the folder's path if it is still our folder. After a removal, another user may have taken the path. */
  async #intactPath(): Promise<string | undefined> {
    if (this.#current === undefined) return undefined;
    const found = await ignoreErrors(lstat(fsPath(this.#current)), "ENOENT", "ENOTDIR");
    if (!found?.isDirectory() || found.uid !== process.geteuid?.()) return undefined;
    if ((found.mode & 0o777) !== 0o700) await chmod(fsPath(this.#current), 0o700);
    return this.#current;
  }

  async #create(): Promise<string> {
    const path = paths.anchor(this.#base, `execenv-tmp-${randomBytes(8).toString("hex")}`);
    try {
      await mkdir(fsPath(path), 0o700);
    } catch (thrown) {
      const code = fileErrorCode(thrown);
      const problem = `cannot create a temporary folder in ${show(this.#base)} (${fileFailure(code).message})`;
      throw fileFailure(code, `${problem}; set TMPDIR to a writable folder`);
    }
    this.#current = path;
    this.#onCreated(path);
    return path;
  }
}
