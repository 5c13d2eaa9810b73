/** The flags that every command takes. */
export interface LaneFlags {
  lane?: string;
  config?: string;
}

/** The flags of a command that reports. */
export interface ReportFlags extends LaneFlags {
  json?: boolean;
}

/** The flags of a command that opens an env. */
export interface SessionFlags extends LaneFlags {
  session?: string | undefined;
  wait?: string | undefined;
}

/** The flags of a command that works in an env. */
export interface WorkFlags extends SessionFlags {
  copy?: string;
  exclude?: string[];
  gitignore?: boolean;
  cwd?: string;
  env?: string[];
}
