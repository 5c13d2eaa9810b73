export { formatJson } from "./reporters/json.ts";
export { formatJunit } from "./reporters/junit.ts";
export { formatResult, formatSummary, formatTerminal, type TerminalOptions } from "./reporters/terminal.ts";
export { createConformance } from "./runner/suite.ts";
export type * from "./types.ts";
