/** The flags that every command takes. */
export interface LaneFlags {
  lane?: string;
  config?: string;
}

/** The flags of a command that prints a report. */
export interface ReportFlags extends LaneFlags {
  json?: boolean;
}

/** The flags of a command that opens an env. */
export interface SessionFlags extends LaneFlags {
  session?: string | undefined;
  wait?: string | undefined;
}

/** The flags of a command that runs a program in an env. */
export interface WorkFlags extends SessionFlags {
  copy?: string;
  exclude?: string[];
  gitignore?: boolean;
  cwd?: string;
  env?: string[];
}

export interface McpFlags extends Omit<WorkFlags, "cwd" | "env"> {
  backgroundAfter?: string;
  printConfig?: boolean;
}

/** Commander's parser for a flag that may be repeated: it gathers the values in a list. */
export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}
