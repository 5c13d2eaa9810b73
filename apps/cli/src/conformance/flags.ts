export type Format = "terminal" | "json" | "junit" | "markdown";

export interface ConformanceFlags {
  /** A string if `--lane` came before the subcommand's name, and a list if it came after. */
  lane?: string | string[];
  config?: string;
  reporter?: Format | "github";
  json?: boolean;
  output?: string;
  filter?: string[];
  expectedFailures?: string;
  slow?: boolean;
}
