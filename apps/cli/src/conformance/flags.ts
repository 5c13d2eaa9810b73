/** The form of a report as one text. */
export type Format = "terminal" | "json" | "junit" | "markdown";

/** The flags of `execenv conformance`. */
export interface ConformanceFlags {
  /** One name if it came before the command's. */
  lane?: string | string[];
  config?: string;
  reporter?: Format | "github";
  json?: boolean;
  output?: string;
  filter?: string[];
  expectedFailures?: string;
  slow?: boolean;
}
