import { type ExecutionEnv, type FileSystem, wrapEnv } from "@execenv/core";
import { isRecord, startsAtHome } from "@execenv/core/adapter";
import { PATH_ARGUMENTS, pathRulesOf } from "@execenv/core/internal";

type Methods = Record<string, (...args: unknown[]) => unknown>;

/** Wraps a connected env so that relative paths start at `cwd`. Invalid arguments pass through for it to reject. */
export function moveCwd(env: ExecutionEnv, cwd: string): ExecutionEnv {
  const rules = pathRulesOf(env);
  const resolve = (path: unknown): unknown =>
    typeof path !== "string" || path === "" || rules.isAbsolute(path) || startsAtHome(path, rules)
      ? path
      : rules.anchor(cwd, path);
  const inCwd = <Options>(options: Options | undefined): Options => {
    const given = options === undefined ? {} : options;
    return (isRecord(given) ? { ...given, cwd: given.cwd === undefined ? cwd : resolve(given.cwd) } : given) as Options;
  };

  function withResolvedPaths(files: FileSystem): FileSystem {
    const calls = [...PATH_ARGUMENTS].map(([name, positions]) => [
      name,
      (...args: unknown[]) =>
        (files as unknown as Methods)[name]?.(
          ...args.map((given, position) => (positions.includes(position) ? resolve(given) : given)),
        ),
    ]);
    return Object.fromEntries(calls) as FileSystem;
  }

  const overrides: Partial<ExecutionEnv> = {
    ...withResolvedPaths(env),
    cwd,
    withoutSymlinks: () => withResolvedPaths(env.withoutSymlinks()),
    exec: (command, options) => env.exec(command, inCwd(options)),
    execStream: (command, options) => env.execStream(command, inCwd(options)),
    startBackground: (command, options) => env.startBackground(command, inCwd(options)),
  };
  return wrapEnv(env, overrides, { unlisted: "forward" });
}
