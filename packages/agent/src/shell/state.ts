import { type ExecutionEnv, pathRules, type Variables } from "@execenv/core";
import { changedVariables, startsAtHome } from "@execenv/core/adapter";

/** What carries over from one command to the next, although each has a fresh shell. */
export class ShellState {
  /** Until a command has left the env's own, there is none. */
  cwd: string | undefined;
  variables: Variables = {};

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
