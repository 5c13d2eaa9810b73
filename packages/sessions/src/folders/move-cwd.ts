import { type ExecutionEnv, type FileSystem, pathRules, wrapEnv } from "@execenv/core";
import { isRecord, startsAtHome } from "@execenv/core/adapter";
import { PATH_ARGUMENTS } from "@execenv/core/internal";

type Calls = Record<string, (...args: unknown[]) => unknown>;

/** A connected env, as if it had been given this `cwd`. A bad argument is handed on as it is, to be refused as ever. */
export function moveCwd(env: ExecutionEnv, cwd: string): ExecutionEnv {
  const rules = pathRules(env.target?.pathStyle ?? "posix");
  const anchor = (path: unknown): unknown =>
    typeof path !== "string" || path === "" || rules.isAbsolute(path) || startsAtHome(path, rules)
      ? path
      : rules.anchor(cwd, path);
  const inCwd = <Options>(options: Options | undefined): Options => {
    const given = options === undefined ? {} : options;
    return (isRecord(given) ? { ...given, cwd: given.cwd === undefined ? cwd : anchor(given.cwd) } : given) as Options;
  };

  function anchored(files: FileSystem): FileSystem {
    const calls = [...PATH_ARGUMENTS].map(([name, places]) => [
      name,
      (...args: unknown[]) =>
        (files as unknown as Calls)[name]?.(...args.map((given, at) => (places.includes(at) ? anchor(given) : given))),
    ]);
    return Object.fromEntries(calls) as FileSystem;
  }

  const overrides: Partial<ExecutionEnv> = {
    ...anchored(env),
    cwd,
    withoutSymlinks: () => anchored(env.withoutSymlinks()),
    exec: (command, options) => env.exec(command, inCwd(options)),
    execStream: (command, options) => env.execStream(command, inCwd(options)),
    startBackground: (command, options) => env.startBackground(command, inCwd(options)),
  };
  return wrapEnv(env, overrides, { unlisted: "forward" });
}
