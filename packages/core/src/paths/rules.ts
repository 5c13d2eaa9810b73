import type { ExecutionEnv, PathStyle } from "../contract/execution-env.ts";

/** Operations on the paths of one syntax, POSIX or Windows. They do no I/O, and none resolves `.` or `..`. */
export interface PathRules {
  readonly style: PathStyle;
  isAbsolute(path: string): boolean;
  /** Whether `path` is on a Windows share or in a device namespace. */
  isUnc(path: string): boolean;
  /** `path` if it is absolute, and otherwise `path` below the absolute `folder`. */
  anchor(folder: string, path: string): string;
  /** Without trailing separators. A root stays as it is. */
  trim(path: string): string;
  /** The parent of an absolute path. A root is its own parent. */
  parent(path: string): string;
  /** The last component, trailing separators aside. It is empty for a root. */
  name(path: string): string;
  /** Whether `path` is `folder` or starts with it, with no `..` in the rest. Both are absolute. */
  contains(folder: string, path: string): boolean;
}

interface Syntax {
  separator: string;
  isSeparator: (character: string | undefined) => boolean;
  /** The root that an absolute path starts with, or "". */
  root: (path: string) => string;
  /** Converts a path to a form in which equivalent ways to write it are equal strings. */
  comparable: (path: string) => string;
}

const UNC_ROOT = /^[\\/]{2}[^\\/]+[\\/]+[^\\/]+[\\/]?/;
const DRIVE_ROOT = /^(?:[\\/]{2}[?.][\\/])?[a-z]:[\\/]/i;

function defineRules(style: PathStyle, { separator, isSeparator, root, comparable }: Syntax): PathRules {
  const isAbsolute = (path: string): boolean => root(path) !== "";
  const trim = (path: string): string => {
    const rootLength = root(path).length;
    let end = path.length;
    while (end > rootLength && isSeparator(path[end - 1])) end--;
    return path.slice(0, end);
  };
  const nameStart = (trimmed: string): number => {
    const rootLength = root(trimmed).length;
    let start = trimmed.length;
    while (start > rootLength && !isSeparator(trimmed[start - 1])) start--;
    return start;
  };
  const components = (path: string): string[] =>
    comparable(path)
      .split(separator)
      .filter((component) => component !== "" && component !== ".");

  return {
    style,
    isAbsolute,
    trim,
    isUnc: (path) => style === "win32" && isSeparator(path[0]) && isSeparator(path[1]) && !DRIVE_ROOT.test(path),
    anchor(folder, path) {
      if (isAbsolute(path)) return path;
      // Only on Windows: `\x` is relative to the root of the drive or share.
      if (isSeparator(path[0])) return root(folder).replace(/[\\/]$/, "") + path;
      return isSeparator(folder.at(-1)) ? folder + path : folder + separator + path;
    },
    parent: (path) => trim(path.slice(0, nameStart(trim(path)))),
    name: (path) => trim(path).slice(nameStart(trim(path))),
    contains(folder, path) {
      const outer = components(folder);
      const inner = components(path);
      return outer.every((name, index) => name === inner[index]) && !inner.includes("..", outer.length);
    },
  };
}

const RULES: Record<PathStyle, PathRules> = {
  posix: defineRules("posix", {
    separator: "/",
    isSeparator: (character) => character === "/",
    root: (path) => (path.startsWith("/") ? "/" : ""),
    comparable: (path) => path,
  }),
  win32: defineRules("win32", {
    separator: "\\",
    isSeparator: (character) => character === "\\" || character === "/",
    root: (path) => (DRIVE_ROOT.exec(path) ?? UNC_ROOT.exec(path))?.[0] ?? "",
    comparable: (path) =>
      path
        .replaceAll("/", "\\")
        .toUpperCase()
        .replace(/^\\\\[?.]\\(?=[A-Z]:|UNC\\)/, "")
        .replace(/^\\\\/, "UNC\\"),
  }),
};

/** The path rules of a target, as in `pathRules(env.target.pathStyle)`. They never depend on the client's platform. */
export function pathRules(style: PathStyle): PathRules {
  return RULES[style];
}

/** The path rules of an env's target. They are POSIX's until the env has connected. */
export function pathRulesOf(env: Pick<ExecutionEnv, "target">): PathRules {
  return pathRules(env.target?.pathStyle ?? "posix");
}
