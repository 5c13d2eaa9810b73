import { type ExecutionEnv, pathRules, type Variables } from "@execenv/core";
import { startsAtHome } from "@execenv/core/adapter";
import { changedVariables } from "@execenv/core/internal";

/** What carries over from one command to the next, although each has a fresh shell. */
export class ShellState {
  /** Until a command has left the env's own, there is none. */
  cwd: string | undefined;
  variables: Variables = {};
  #folder: Promise<string | undefined> | undefined;

  /** Where listings of variables pass, so that one which a kill leaves goes with the env. A policy may allow none. */
  privateFolder(env: ExecutionEnv): Promise<string | undefined> {
    return (this.#folder ??= env.createTempDir("tools-").then((made) => (made.ok ? made.value : undefined)));
  }

  /** A command may have removed it. */
  doubtPrivateFolder(): void {
    this.#folder = undefined;
  }

  /** Goes back to the env's own folder if ours is gone, and says whether it did. */
  async recover(env: ExecutionEnv): Promise<boolean> {
    const { cwd } = this;
    if (cwd === undefined) return false;
    const found = await env.exists(`${cwd}/.`);
    // Under a policy, a file call may be refused where a command would work.
    const isGone = found.ok
      ? !found.value
      : (await env.exec(["true"], { cwd })).ok === false && found.error.retryable === false;
    if (isGone && this.cwd === cwd) this.cwd = undefined;
    return isGone;
  }

  /** A path of a file tool starts where commands do. */
  resolve(env: ExecutionEnv, path: string): string {
    const rules = pathRules(env.target?.pathStyle ?? "posix");
    const isAnchored = path === "" || rules.isAbsolute(path) || startsAtHome(path, rules);
    return this.cwd === undefined || isAnchored ? path : rules.anchor(this.cwd, path);
  }

  /** Takes only what a command has changed, so that commands which overlap do not undo each other. Gives a new folder. */
  learn(before: string, after: string): string | undefined {
    this.variables = { ...this.variables, ...changedVariables(before, after) };
    const [from, to] = [before, after].map((listing) => /(?:^|\0)PWD=(\/[^\0]*)/.exec(listing)?.[1]);
    if (from === undefined || to === undefined || to === from) return undefined;
    this.cwd = to;
    this.variables = { ...this.variables, OLDPWD: from };
    return to;
  }
}
